/* Finding the slots and changing them are loops of their own, with no branch on an event's kind, so
 * that in a large heap their cache misses overlap. Each is compiled twice: for events of one image,
 * and for those of processes that run at once. */
#include "heap/slot_exchange.h"

enum { CACHED_BRANCHES = 2048, FEW_EVENTS = PREFETCH_BATCH / 4 };

/* Slots last while no event touches one but its own. */
typedef struct found_slots {
    size_t count;
    uint32_t *slots[PREFETCH_BATCH];
} found_slots;

/* NULL unless its set is ready for this many events. */
static image_blocks *prepare_image(const yprof_heap *heap, uint32_t thread, size_t events)
{
    image_blocks *image = running_image(heap, thread);
    if (!image || !live_has_blocks(&image->live, events))
        return NULL;
    live_prepare(&image->live, events);
    return image;
}

/* Stops at an event of another image. */
static void find_slots_of_one(const yprof_heap *heap, image_blocks *image,
                              const yprof_heap_event *events, size_t max, found_slots *found)
{
    live_set *set = &image->live;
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
}

static void find_slots_of_several(yprof_heap *heap, const yprof_heap_event *events, size_t max,
                                  found_slots *found)
{
    const uint64_t batch = ++heap->batches;
    size_t count = 0;
    for (; count < max && events[count].thread < heap->by_thread.count; count++) {
        image_blocks *image = heap->by_thread.items[events[count].thread];
        if (__builtin_expect(!image || image->prepared_for != batch, false)) {
            image = prepare_image(heap, events[count].thread, max);
            if (!image)
                break;
            image->prepared_for = batch;
        }
        __builtin_prefetch(found->slots[count] = live_slot(&image->live, events[count].key));
    }
    found->count = count;
}

HOT void change_slots(const yprof_heap *heap, image_blocks *only, const yprof_heap_event *events,
                      const found_slots *found, bool prefetch_blocks, exchanged_events *done)
{
    uint32_t *spare_end = only ? &YPROF_LAST(&only->live.spare_blocks) + 1 : NULL;
    const live_block *blocks = only && prefetch_blocks ? only->live.blocks.items : NULL;
    uint32_t ended[PREFETCH_BATCH];
    size_t ended_count = 0;
    size_t count = 0;
    for (const size_t end = found->count; count < end; count++) {
        __builtin_prefetch(&events[count] + PREFETCH_BATCH);
        const uint32_t verb = events[count].verb;
        uint32_t takes = verb ^ YPROF_FREED;
        if (__builtin_expect(verb > YPROF_FREED, false)) {
            if (!is_keyed(verb))
                break;
            done->exchanges[count] = (slot_exchange){0};
            if (verb == YPROF_MOVED)
                continue;
            takes = is_allocation(verb);
        }
        live_set *set = &image_of_event(heap, only, &events[count])->live;
        const uint32_t fresh = (only ? spare_end[-1] : YPROF_LAST(&set->spare_blocks)) & -takes;
        if (only)
            spare_end -= takes;
        else
            set->spare_blocks.count -= takes;
        uint32_t *slot = found->slots[count];
        const uint32_t old = ended[ended_count] = *slot;
        ended_count += old != 0;
        done->exchanges[count] = (slot_exchange){old, fresh};
        *slot = fresh;
        if (blocks)
            __builtin_prefetch(blocks + (old | fresh) - 1);
    }
    done->count = count;
    done->only_image = only;

    if (only) {
        memcpy(spare_end, ended, ended_count * sizeof *ended);
        only->live.spare_blocks.count =
            (size_t)(spare_end - only->live.spare_blocks.items) + ended_count;
    }
    for (size_t i = 0; !only && i < count; i++)
        live_release(&image_of_event(heap, NULL, &events[i])->live, done->exchanges[i].old);
}

void exchange_slots(yprof_heap *heap, const yprof_heap_event *events, size_t max,
                    bool prefetch_blocks, exchanged_events *done)
{
    _Static_assert(YPROF_ALLOCATED == 0 && YPROF_FREED == 1,
                   "a verb says whether it takes a block");
    done->count = 0;
    image_blocks *image = prepare_image(heap, events->thread, max);
    if (!image)
        return;
    found_slots found;
    find_slots_of_one(heap, image, events, max, &found);
    if (found.count >= YPROF_MIN(max, FEW_EVENTS)) {
        change_slots(heap, image, events, &found, prefetch_blocks, done);
    } else {
        find_slots_of_several(heap, events, max, &found);
        change_slots(heap, NULL, events, &found, false, done);
    }
}
