/* The fast path of the decoder: a free, or an allocation whose stack is a number, in the heap of
 * the events before it. */
#ifndef CORE_RINGS_ORDINARY_RECORDS_H
#define CORE_RINGS_ORDINARY_RECORDS_H

#include "rings/rings_state.h"

/* Takes the reader's next record, and those after it up to these ticks, for as long as they are
 * ordinary and the batch has space. False if it took none. Nothing branches on which of the two
 * kinds a record is. */
static inline __attribute__((always_inline)) bool
decode_ordinary(decoder *self, ring_reader *reader, uint64_t last_ticks)
{
    enum {
        FREE_WORDS = RECORD_START + 1,
        ALLOCATION_WORDS,
        NUMBER_SHIFT = 32 + STACK_NUMBER_SHIFT
    };
    if (UNLIKELY(reader->set->heaps[reader->last_heap] != self->heap || !self->heap))
        return false;
    const uint64_t free_header =
        header_pack((record_header){RECORD_KEY, reader->last_heap, FREE_WORDS, YPROF_FREED});
    const uint64_t allocation_header = header_pack(
        (record_header){RECORD_ALLOCATED, reader->last_heap, ALLOCATION_WORDS, STACK_BY_NUMBER});
    const uint32_t start = reader->tail;
    uint32_t tail = start;
    const uint64_t *words = record_at(reader, tail);
    uint64_t ticks = shared_word(&words[1]);
    yprof_heap_event *event = self->next_event;
    while (event < self->batch_end) {
        const uint64_t header = shared_word(words);
        const uint64_t number = header >> NUMBER_SHIFT;
        const uint32_t allocates = number != 0;
        const uint64_t mask = -(uint64_t)allocates;
        const uint64_t expected = free_header ^ ((free_header ^ allocation_header) & mask);
        const uint64_t bytes = shared_word(&words[RECORD_START + 1]) & mask;
        if (UNLIKELY(header != (expected | number << NUMBER_SHIFT) || bytes > MAX_BYTES ||
                     number >= reader->numbered_stacks.count ||
                     FREE_WORDS + allocates > reader->head - tail))
            break;
        *event++ =
            (yprof_heap_event){.time = event_time(self, ticks),
                               .key = shared_word(&words[RECORD_START]),
                               .bytes = bytes,
                               .verb = YPROF_FREED + allocates * (YPROF_ALLOCATED - YPROF_FREED),
                               .thread = reader->thread,
                               .stack = reader->numbered_stacks.items[number]};
        tail += FREE_WORDS + allocates;
        words = record_at(reader, tail);
        __builtin_prefetch(words + 64);
        ticks = shared_word(&words[1]);
        if (ticks > last_ticks)
            break;
    }
    self->next_event = event;
    reader->tail = tail;
    return tail != start;
}

#endif
