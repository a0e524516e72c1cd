/* Replays blocks as allocations and frees, in their exact order. Only the frees
 * still to come are held, so memory follows the live set. */
#ifndef CORE_QUERY_SWEEP_H
#define CORE_QUERY_SWEEP_H

#include "query/order.h"

/* Weighted. `blocks` is positive for an allocation, negative for a free, and 0 for neither. */
typedef struct change {
    int64_t bytes;
    int32_t blocks;
    uint32_t group;
} change;

/* A zeroed one is at the start. */
typedef struct sweep {
    YPROF_ARRAY(change) changes;

    int64_t next_event;
    int64_t last_allocation;                 /* of the heap; 0 until it is known */
    YPROF_ARRAY(struct free_bucket) pending; /* by bucket */
    YPROF_ARRAY(struct free_bucket) spare;   /* emptied, with their memory */
    /* The frees that have no place in `changes` yet, and their events. */
    YPROF_ARRAY(change) unplaced;
    YPROF_ARRAY(keyed_row) unplaced_order;
} sweep;

/* Takes the next changes. Those of a batch have an allocation for each row, in order, and end with
 * the last of them. */
typedef void change_visitor(void *context, const change *changes, size_t count);

/* Visits the changes of the next batch of blocks, some at a time. `groups` may be NULL, for 0. */
bool sweep_batch(sweep *self, yprof_cursor *cursor, const uint32_t *groups, change_visitor *visit,
                 void *context, yprof_error *error);
void sweep_release(sweep *self);

#endif
