/* The first step of the pairing: puts keyed events through their keys' slots. It touches no block,
 * so another thread can take the second step for earlier events meanwhile. */
#ifndef CORE_HEAP_SLOT_EXCHANGE_H
#define CORE_HEAP_SLOT_EXCHANGE_H

#include "heap/heap_state.h"

/* How many events have their cache misses overlap. */
enum { PREFETCH_BATCH = 128 };

/* A block that these events end is not used again by any of them. */
typedef struct exchanged_events {
    size_t count;
    image_blocks *only_image; /* NULL if they are of several */
    slot_exchange exchanges[PREFETCH_BATCH];
} exchanged_events;

/* `only` is that of all the events at hand, or NULL. */
HOT image_blocks *image_of_event(const yprof_heap *heap, image_blocks *only,
                                 const yprof_heap_event *event)
{
    return only ? only : heap->by_thread.items[event->thread];
}

/* Whether the event touches its own key's slot and no other. */
static inline bool is_keyed(uint32_t verb)
{
    enum {
        KEYED = 1 << YPROF_ALLOCATED | 1 << YPROF_FREED | 1 << YPROF_ALREADY_LIVE |
                1 << YPROF_MOVING | 1 << YPROF_MOVED
    };
    return verb <= YPROF_MOVED && KEYED >> verb & 1;
}

static inline bool is_allocation(uint32_t verb)
{
    return (verb == YPROF_ALLOCATED) | (verb == YPROF_ALREADY_LIVE);
}

/* Takes up to `max` events, at most PREFETCH_BATCH. It stops at one that is not keyed, whose thread
 * is new to the heap or has ended, or whose image needs live_reserve_blocks for `max`.
 * `prefetch_blocks` is for a thread that takes the second step itself. */
void exchange_slots(yprof_heap *heap, const yprof_heap_event *events, size_t max,
                    bool prefetch_blocks, exchanged_events *done);

/* The second step. Its changes are passed on by the next heap_apply, even one of no events. */
void heap_apply_exchanged(yprof_heap *heap, const yprof_heap_event *events,
                          const exchanged_events *exchanged);

#endif
