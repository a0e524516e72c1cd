/* The fast path of the pairing's second step: a new block under a free key, or the free of a live
 * one. */
#ifndef CORE_HEAP_ORDINARY_EVENTS_H
#define CORE_HEAP_ORDINARY_EVENTS_H

#include "heap/slot_exchange.h"

/* Sizes and times are held below this, so that no sum of sane length overflows. */
#define MAX_VALUE (INT64_C(1) << 60)

/* Applies events from `first` up to one that is not ordinary, and returns that one's index. */
size_t apply_ordinary(yprof_heap *heap, const yprof_heap_event *events,
                      const exchanged_events *exchanged, size_t first);

HOT uint64_t stored_address(uint32_t flags, uint64_t key)
{
    return !(flags & YPROF_HEAP_NO_ADDRESSES) || flags & YPROF_HEAP_IMPORTED ? key : 0;
}

/* All but its row. `flags` are the heap's. */
HOT live_block block_of(yprof_heap *heap, uint32_t flags, const yprof_heap_event *event,
                        bool carried)
{
    const uint32_t id = flags & YPROF_HEAP_IMPORTED ? event->scope : event->stack;
    const uint32_t known =
        contexts_find(&heap->contexts, context_key(event->stack, event->type, carried), id);
    return (live_block){
        .bytes = flags & YPROF_HEAP_NO_SIZES ? 0 : YPROF_MIN(event->bytes, MAX_VALUE),
        .context = __builtin_expect(known, true)
                       ? known - 1
                       : heap_add_context(heap, event->stack, event->type, carried, id),
        .owner = event->thread * 2 + carried,
        .weight = YPROF_MAX(event->weight, 1)};
}

HOT void keep_for_children(live_set *set, uint64_t key, const live_block *block)
{
    if (__builtin_expect(block->row < set->shared_rows, false))
        YPROF_PUSH(&set->removed, {key, set->shared_rows, *block});
}

#endif
