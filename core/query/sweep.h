/* Replays blocks as allocations and frees, in their exact order. Only the frees
 * still to come are held, so memory follows the live set. */
#ifndef CORE_QUERY_SWEEP_H
#define CORE_QUERY_SWEEP_H

#include "query/node.h"

#define NO_ROW UINT32_MAX

typedef struct change {
    int64_t bytes, blocks; /* weighted; negative for a free */
    uint32_t group;
    uint32_t row; /* of the batch, or NO_ROW for a free */
} change;

/* A zeroed one is at the start. */
typedef struct sweep {
    /* From the last allocation of the batch before, up to that of this one. Frees between two
     * allocations are in no order. */
    YPROF_ARRAY(change) changes;

    YPROF_ARRAY(struct free_bucket) pending; /* by bucket */
    size_t first_bucket;
    YPROF_ARRAY(uint32_t) offsets; /* by allocation: for the frees just before it */
    YPROF_ARRAY(uint16_t) next_allocation;
} sweep;

/* Sets `changes` for the next batch of blocks. `groups` may be NULL, for 0. */
bool sweep_batch(sweep *self, yprof_cursor *cursor, const uint32_t *groups, yprof_error *error);
void sweep_release(sweep *self);

#endif
