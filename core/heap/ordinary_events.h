/* The fast path of the pairing: a new block of a known context, or the free of a block that nothing
 * else refers to. */
#ifndef CORE_HEAP_ORDINARY_EVENTS_H
#define CORE_HEAP_ORDINARY_EVENTS_H

#include "heap/heap_state.h"

/* Sizes and times are held below this, so that no sum of sane length overflows. */
#define MAX_VALUE (INT64_C(1) << 60)

enum { PREFETCH_DISTANCE = 16 };

/* Applies events up to the first that is not ordinary, and returns how many. `slots` has the slot
 * of each event's key, and then any PREFETCH_DISTANCE more of the set's. */
size_t apply_ordinary(yprof_heap *heap, live_set *set, const yprof_heap_event *events,
                      uint32_t *const *slots, size_t count);

HOT uint64_t stored_address(const yprof_heap *heap, uint64_t key)
{
    return !has_flag(heap, YPROF_HEAP_NO_ADDRESSES) || has_flag(heap, YPROF_HEAP_IMPORTED) ? key
                                                                                           : 0;
}

HOT live_block block_of(const yprof_heap *heap, const yprof_heap_event *event, uint32_t context)
{
    return (live_block){
        .bytes = has_flag(heap, YPROF_HEAP_NO_SIZES) ? 0 : YPROF_MIN(event->bytes, MAX_VALUE),
        .context = context,
        .owner = event->thread * 2 + (event->verb == YPROF_ALREADY_LIVE),
        .weight = YPROF_MAX(event->weight, 1)};
}

#endif
