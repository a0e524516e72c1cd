#include "heap/ordinary_events.h"

#include "heap/event_batch.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

/* An empty slot leads to just before the blocks, which does no harm. */
HOT void prefetch_block(const live_set *set, uint32_t slot)
{
    const uintptr_t end = (uintptr_t)(set->blocks.items + slot);
    __builtin_prefetch((const void *)(end - sizeof(live_block)));
    __builtin_prefetch((const void *)(end - 1));
}

size_t apply_ordinary(yprof_heap *heap, live_set *set, const yprof_heap_event *events,
                      uint32_t *const *slots, size_t count)
{
    if (heap->indexed || heap->recorder->heap_sink)
        return 0;
    count = YPROF_MIN(count, batch_limit(&heap->writer));
    event_batch batch = batch_begin(&heap->writer);
    const int64_t until = YPROF_MIN(heap->writer.step_ends[0], MAX_VALUE);
    const uint64_t address_bits = stored_address(heap, UINT64_MAX);
    const bool imported = has_flag(heap, YPROF_HEAP_IMPORTED);
    size_t done = 0;
    for (const yprof_heap_event *event = events; done < count; done++, event++) {
        const int64_t time = YPROF_MAX(batch.time, event->time);
        if (UNLIKELY(time >= until))
            break;
        batch.time = time;
        uint32_t *slot = slots[done];
        prefetch_block(set, *slots[done + PREFETCH_DISTANCE]);
        if (event->verb == YPROF_FREED) {
            if (UNLIKELY(!*slot || set->blocks.items[*slot - 1].row < set->shared_rows))
                break;
            const live_block block = *live_remove(set, slot);
            batch_free(&batch, &block);
            continue;
        }
        if (UNLIKELY(event->verb != YPROF_ALLOCATED || *slot || !batch_has_row(&batch)))
            break;
        const uint32_t known =
            heap_writer_find_context(&heap->writer, context_key(event->stack, event->type, false),
                                     imported ? event->scope : event->stack);
        if (UNLIKELY(!known))
            break;
        live_block block = block_of(heap, event, known - 1);
        batch_alloc(&batch, &block, event->key & address_bits);
        *live_insert(set, slot) = block;
    }
    heap->recorder->space.credit -= (int64_t)(batch_end(&batch) * EVENT_COST);
    return done;
}
