/* Replays blocks as the births and deaths that they were, in their exact order. Only the deaths
 * still to come are held, so memory follows the live set. */
#ifndef CORE_QUERY_SWEEP_H
#define CORE_QUERY_SWEEP_H

#include "query/node.h"

#define A_DEATH UINT32_MAX

typedef struct change {
    int64_t bytes, blocks; /* weighted; negative for a death */
    uint32_t group;
    uint32_t row; /* of the batch, or A_DEATH */
} change;

/* A zeroed one is at the start. */
typedef struct sweep {
    /* From the last birth of the batch before, up to that of this one. Deaths between two births
     * are in no order. */
    YPROF_ARRAY(change) changes;

    YPROF_ARRAY(struct death_list) later; /* by era */
    size_t first_era;
    YPROF_ARRAY(uint32_t) places; /* by birth: for the deaths just before it */
    YPROF_ARRAY(uint16_t) next_birth;
} sweep;

/* Sets `changes` for the next batch of blocks. `groups` may be NULL, for 0. */
bool sweep_batch(sweep *self, yprof_cursor *cursor, const uint32_t *groups, yprof_error *error);
void sweep_release(sweep *self);

#endif
