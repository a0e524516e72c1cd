/* Each step is a short loop of its own, with no branch on an event's kind. So its state fits the
 * registers, and in a large heap its cache misses overlap. Each is compiled twice: for events of
 * one image, and for those of processes that run at once. */
#include "heap/ordinary_events.h"

/* Some events, and what they did to their slots. */
typedef struct event_lists {
    const yprof_heap_event *events;
    const slot_exchange *exchanges;
    size_t alloc_count, free_count;
    uint8_t allocs[PREFETCH_BATCH], frees[PREFETCH_BATCH]; /* indices of events */
} event_lists;

HOT void prefetch_block(const live_block *blocks, uint32_t block)
{
    __builtin_prefetch(blocks + block - 1);
    __builtin_prefetch((const char *)(blocks + block) - 1);
}

HOT void list_events(yprof_heap *heap, image_blocks *only, size_t first, size_t end, int64_t *times,
                     event_lists *lists)
{
    const yprof_heap_event *events = lists->events;
    const slot_exchange *exchanges = lists->exchanges;
    const live_block *blocks = only ? only->live.blocks.items : NULL;
    int64_t time = heap->time;
    size_t frees = 0;
    size_t allocs = 0;
    for (size_t i = first; i < end; i++) {
        __builtin_prefetch(&events[i] + PREFETCH_BATCH);
        const slot_exchange exchange = exchanges[i];
        const size_t freed = events[i].verb;
        if (__builtin_expect(freed != (exchange.old != 0) || events[i].time > MAX_VALUE, false))
            break;
        times[i - first] = time = YPROF_MAX(time, events[i].time);
        prefetch_block(only ? blocks : image_of_event(heap, NULL, &events[i])->live.blocks.items,
                       exchange.fresh | exchange.old);
        lists->allocs[allocs] = lists->frees[frees] = (uint8_t)i;
        allocs += freed ^ 1;
        frees += freed;
    }
    heap->time = time;
    lists->alloc_count = allocs;
    lists->free_count = frees;
}

/* `offset` turns an event's index into its change's position. */
HOT void add_allocs(yprof_heap *heap, image_blocks *only, const event_lists *lists, size_t offset,
                    uint32_t flags)
{
    change_batch *changes = &heap->changes;
    block_change *added = changes->allocs + changes->alloc_count;
    uint64_t *addresses = changes->addresses + changes->alloc_count;
    int64_t *added_bytes = changes->added_bytes;
    live_block *blocks = only ? only->live.blocks.items : NULL;
    const yprof_heap_event *events = lists->events;
    const slot_exchange *exchanges = lists->exchanges;
    const uint64_t first_row = heap->rows;
    const size_t count = lists->alloc_count;
    for (size_t i = 0; i < count; i++) {
        const size_t at = lists->allocs[i];
        __builtin_prefetch(&added[i] + CHANGES_AHEAD, 1);
        live_block block = block_of(heap, flags, &events[at], false);
        block.row = first_row + i;
        live_block *all =
            only ? blocks : image_of_event(heap, NULL, &events[at])->live.blocks.items;
        all[exchanges[at].fresh - (size_t)1] = block;
        added[i] = (block_change){block, (uint32_t)(at + offset)};
        addresses[i] = stored_address(flags, events[at].key);
        added_bytes[at + offset] = (int64_t)amount_of(&block).bytes;
    }
    heap->rows += count;
    changes->alloc_count += count;
}

HOT void add_frees(yprof_heap *heap, image_blocks *only, const event_lists *lists, size_t offset)
{
    change_batch *changes = &heap->changes;
    block_change *added = changes->frees + changes->free_count;
    int64_t *added_bytes = changes->added_bytes;
    const yprof_heap_event *events = lists->events;
    const slot_exchange *exchanges = lists->exchanges;
    const size_t count = lists->free_count;
    for (size_t i = 0; i < count; i++) {
        const size_t at = lists->frees[i];
        __builtin_prefetch(&added[i] + CHANGES_AHEAD, 1);
        live_set *set = &image_of_event(heap, only, &events[at])->live;
        const live_block *block = live_block_at(set, exchanges[at].old);
        added[i] =
            (block_change){{block->row, block->bytes, block->context, block->owner, block->weight},
                           (uint32_t)(at + offset)};
        added_bytes[at + offset] = (int64_t)-amount_of(block).bytes;
        keep_for_children(set, events[at].key, block);
    }
    changes->free_count += count;
}

HOT size_t apply_steps(yprof_heap *heap, const yprof_heap_event *events,
                       const exchanged_events *exchanged, image_blocks *only, size_t first)
{
    const size_t start = change_count(&heap->changes);
    event_lists lists;
    lists.events = events;
    lists.exchanges = exchanged->exchanges;
    list_events(heap, only, first, exchanged->count, heap->changes.times + start, &lists);
    if (heap->flags & (YPROF_HEAP_NO_ADDRESSES | YPROF_HEAP_NO_SIZES | YPROF_HEAP_IMPORTED))
        add_allocs(heap, only, &lists, start - first, heap->flags);
    else
        add_allocs(heap, only, &lists, start - first, 0);
    add_frees(heap, only, &lists, start - first);

    const size_t count = lists.alloc_count + lists.free_count;
    const int64_t *added_bytes = heap->changes.added_bytes + start;
    const byte_level level = level_of(added_bytes, count);
    level_append(&heap->changes.level, level);
    if (only)
        level_append(&only->level, level);
    for (size_t i = 0; !only && i < count; i++)
        level_append(&image_of_event(heap, NULL, &events[first + i])->level,
                     level_of(&added_bytes[i], 1));
    return first + count;
}

size_t apply_ordinary(yprof_heap *heap, const yprof_heap_event *events,
                      const exchanged_events *exchanged, size_t first)
{
    if (heap->indexed || heap->recorder->heap_sink || events[first].verb > YPROF_FREED)
        return first;
    heap_make_space(heap, exchanged->count - first);
    return exchanged->only_image
               ? apply_steps(heap, events, exchanged, exchanged->only_image, first)
               : apply_steps(heap, events, exchanged, NULL, first);
}
