/* What the pairing hands to a heap's writer: whole blocks that begin and end, in order. */
#ifndef CORE_HEAP_CHANGES_H
#define CORE_HEAP_CHANGES_H

#include "heap/live_set.h"

typedef struct heap_change {
    live_block block;
    uint32_t freed; /* 0 or 1 */
    int64_t time;   /* it never falls */
    uint64_t address;
} heap_change;

typedef struct new_context {
    uint64_t key;
    uint32_t id;
} new_context;

typedef struct change_batch {
    heap_change *items;
    size_t count, capacity;
    YPROF_ARRAY(new_context) contexts; /* in the order of their numbers */
    size_t threads;                    /* every block's is below this */
    int64_t time;                      /* of the latest event, even one that changed nothing */
} change_batch;

static inline change_batch change_batch_new(size_t capacity)
{
    return (change_batch){YPROF_NEW(heap_change, capacity), .capacity = capacity};
}

static inline void change_batch_release(change_batch *self)
{
    free(self->items);
    YPROF_RELEASE(&self->contexts);
}

#endif
