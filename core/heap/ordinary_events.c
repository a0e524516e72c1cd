/* Each step is a short loop of its own, with no branch on an event's kind. So its state fits the
 * registers, and in a large heap its cache misses overlap. Each is compiled twice: for events of
 * one image, and for those of processes that run at once. */
#include "heap/ordinary_events.h"

_Static_assert(YPROF_ALLOCATED == 0 && YPROF_FREED == 1, "a verb says whether its slot is taken");

enum { CACHED_BRANCHES = 2048, FEW_EVENTS = PREFETCH_BATCH / 4 };

HOT image_blocks *image_at(const keyed_events *keyed, image_blocks *only, size_t index)
{
    return only ? only : keyed->images[index];
}

/* Stops at an event of another image. */
static void find_slots_of_one(const yprof_heap *heap, image_blocks *image, size_t max,
                              keyed_events *found)
{
    const yprof_heap_event *events = found->events;
    live_set *set = &image->live;
    live_prepare(set, max);
    if (max == PREFETCH_BATCH && set->branches.count > CACHED_BRANCHES)
        for (size_t i = 0; i < max; i++)
            live_prefetch(set, events[i].key);
    image_blocks *const *by_thread = heap->by_thread.items;
    const size_t threads = heap->by_thread.count;
    live_finder finder = live_finder_of(set);
    size_t count = 0;
    for (;
         count < max && events[count].thread < threads && by_thread[events[count].thread] == image;
         count++)
        __builtin_prefetch(found->slots[count] = live_find(&finder, set, events[count].key));
    found->count = count;
    found->only_image = image;
}

static void find_slots_of_several(yprof_heap *heap, size_t max, keyed_events *found)
{
    const yprof_heap_event *events = found->events;
    const uint64_t batch = ++heap->batches;
    size_t count = 0;
    for (; count < max && events[count].thread < heap->by_thread.count; count++) {
        image_blocks *image = heap->by_thread.items[events[count].thread];
        if (__builtin_expect(!image || image->prepared_for != batch, false)) {
            if (!image || image->ended)
                break;
            live_prepare(&image->live, max);
            image->prepared_for = batch;
        }
        found->images[count] = image;
        __builtin_prefetch(found->slots[count] = live_slot(&image->live, events[count].key));
    }
    found->count = count;
    found->only_image = NULL;
}

void find_slots(yprof_heap *heap, image_blocks *image, const yprof_heap_event *events, size_t max,
                keyed_events *found)
{
    found->events = events;
    find_slots_of_one(heap, image, max, found);
    if (found->count < YPROF_MIN(max, FEW_EVENTS))
        find_slots_of_several(heap, max, found);
}

typedef struct event_lists {
    size_t alloc_count, free_count;
    uint8_t allocs[PREFETCH_BATCH], frees[PREFETCH_BATCH]; /* indices of events */
    uint32_t blocks[PREFETCH_BATCH];                       /* by event: its block's index + 1 */
} event_lists;

HOT void prefetch_block(const live_block *blocks, uint32_t block)
{
    __builtin_prefetch(blocks + block - 1);
    __builtin_prefetch((const char *)(blocks + block) - 1);
}

/* Fills and empties the slots. A freed block is not used again until all have been read. */
HOT void exchange_slots(yprof_heap *heap, const keyed_events *keyed, image_blocks *only,
                        size_t first, int64_t *times, event_lists *lists)
{
    const yprof_heap_event *events = keyed->events;
    const uint32_t *spare = only ? &YPROF_LAST(&only->live.spare_blocks) : NULL;
    const live_block *blocks = only ? only->live.blocks.items : NULL;
    const size_t end = keyed->count;
    int64_t time = heap->time;
    size_t frees = 0;
    size_t allocs = 0;
    for (size_t i = first; i < end; i++) {
        __builtin_prefetch(&events[i] + PREFETCH_BATCH);
        uint32_t *slot = keyed->slots[i];
        const uint32_t old = *slot;
        const size_t freed = events[i].verb;
        if (__builtin_expect(freed != (old != 0) || events[i].time > MAX_VALUE, false))
            break;
        times[i - first] = time = YPROF_MAX(time, events[i].time);
        uint32_t fresh = 0;
        if (only) {
            fresh = *(spare - allocs);
        } else {
            live_set *set = &keyed->images[i]->live;
            fresh = YPROF_LAST(&set->spare_blocks);
            set->spare_blocks.count -= 1 - freed;
        }
        fresh &= (uint32_t)freed - 1;
        *slot = fresh;
        lists->blocks[i] = fresh | old;
        prefetch_block(only ? blocks : keyed->images[i]->live.blocks.items, fresh | old);
        lists->allocs[allocs] = lists->frees[frees] = (uint8_t)i;
        allocs += freed ^ 1;
        frees += freed;
    }
    if (only)
        only->live.spare_blocks.count -= allocs;
    heap->time = time;
    lists->alloc_count = allocs;
    lists->free_count = frees;
}

/* `offset` turns an event's index into its change's position. */
HOT void add_allocs(yprof_heap *heap, const keyed_events *keyed, image_blocks *only,
                    const event_lists *lists, size_t offset, uint32_t flags)
{
    change_batch *changes = &heap->changes;
    block_change *added = changes->allocs + changes->alloc_count;
    uint64_t *addresses = changes->addresses + changes->alloc_count;
    int64_t *added_bytes = changes->added_bytes;
    live_block *blocks = only ? only->live.blocks.items : NULL;
    const yprof_heap_event *events = keyed->events;
    const uint64_t first_row = heap->rows;
    const size_t count = lists->alloc_count;
    for (size_t i = 0; i < count; i++) {
        const size_t at = lists->allocs[i];
        __builtin_prefetch(&added[i] + CHANGES_AHEAD, 1);
        live_block block = block_of(heap, flags, &events[at], false);
        block.row = first_row + i;
        (only ? blocks : keyed->images[at]->live.blocks.items)[lists->blocks[at] - (size_t)1] =
            block;
        added[i] = (block_change){block, (uint32_t)(at + offset)};
        addresses[i] = stored_address(flags, events[at].key);
        added_bytes[at + offset] = (int64_t)amount_of(&block).bytes;
    }
    heap->rows += count;
    changes->alloc_count += count;
}

HOT void add_frees(yprof_heap *heap, const keyed_events *keyed, image_blocks *only,
                   const event_lists *lists, size_t offset)
{
    change_batch *changes = &heap->changes;
    block_change *added = changes->frees + changes->free_count;
    int64_t *added_bytes = changes->added_bytes;
    const size_t count = lists->free_count;
    for (size_t i = 0; i < count; i++) {
        const size_t at = lists->frees[i];
        __builtin_prefetch(&added[i] + CHANGES_AHEAD, 1);
        live_set *set = &image_at(keyed, only, at)->live;
        const live_block *block = live_release(set, lists->blocks[at]);
        added[i] =
            (block_change){{block->row, block->bytes, block->context, block->owner, block->weight},
                           (uint32_t)(at + offset)};
        added_bytes[at + offset] = (int64_t)-amount_of(block).bytes;
        keep_for_children(set, keyed->events[at].key, block);
    }
    changes->free_count += count;
}

HOT size_t apply_steps(yprof_heap *heap, const keyed_events *keyed, image_blocks *only,
                       size_t first)
{
    const size_t start = change_count(&heap->changes);
    event_lists lists;
    exchange_slots(heap, keyed, only, first, heap->changes.times + start, &lists);
    if (heap->flags & (YPROF_HEAP_NO_ADDRESSES | YPROF_HEAP_NO_SIZES | YPROF_HEAP_IMPORTED))
        add_allocs(heap, keyed, only, &lists, start - first, heap->flags);
    else
        add_allocs(heap, keyed, only, &lists, start - first, 0);
    add_frees(heap, keyed, only, &lists, start - first);

    const size_t count = lists.alloc_count + lists.free_count;
    const int64_t *added_bytes = heap->changes.added_bytes + start;
    const byte_level level = level_of(added_bytes, count);
    level_append(&heap->changes.level, level);
    if (only)
        level_append(&only->level, level);
    for (size_t i = 0; !only && i < count; i++)
        level_append(&keyed->images[first + i]->level, level_of(&added_bytes[i], 1));
    return first + count;
}

size_t apply_ordinary(yprof_heap *heap, const keyed_events *keyed, size_t first)
{
    if (heap->indexed || heap->recorder->heap_sink || keyed->events[first].verb > YPROF_FREED)
        return first;
    heap_make_space(heap, keyed->count - first);
    return keyed->only_image ? apply_steps(heap, keyed, keyed->only_image, first)
                             : apply_steps(heap, keyed, NULL, first);
}
