/* Turns the records of heaps into events. Nothing here changes what another ring's reader uses, so
 * rings can be decoded side by side. Events get their record's ticks for a time. */
#ifndef CORE_RINGS_HEAP_RECORDS_H
#define CORE_RINGS_HEAP_RECORDS_H

#include "rings/rings_state.h"

#define NO_STACK UINT32_MAX

enum { MAX_RECORD_EVENTS = 2 };

typedef struct record {
    record_header header;
    uint64_t ticks;
    const uint64_t *words;
} record;

/* A place in a ring, and the latest ticks up to the record there. */
typedef struct ring_cursor {
    uint32_t position;
    uint64_t ticks;
} ring_cursor;

static inline ring_cursor cursor_at(const ring_reader *reader)
{
    return (ring_cursor){reader->tail, shared_word(record_at(reader, reader->tail) + 1)};
}

static inline void cursor_advance(ring_cursor *self, const ring_reader *reader, uint32_t words)
{
    self->position += words;
    const uint64_t ticks = shared_word(record_at(reader, self->position) + 1);
    self->ticks = YPROF_MAX(self->ticks, ticks);
}

/* False if its length is malformed. */
static inline bool read_record(const ring_reader *reader, uint32_t position, record *found)
{
    const uint64_t *words = record_at(reader, position);
    *found = (record){header_unpack(shared_word(words)), shared_word(words + 1), words};
    return found->header.words > RECORD_START && found->header.words <= MAX_RECORD_WORDS &&
           found->header.words <= reader->head - position;
}

static inline bool is_heap_record(record_header header)
{
    return header.kind >= RECORD_ALLOCATED && header.kind <= RECORD_RANGE_FREED;
}

/* The word at which an allocation's stack begins; 0 in a record that has none. */
static inline size_t stack_start(record_header header)
{
    if (header.kind > RECORD_MOVED)
        return 0;
    return RECORD_START + (header.kind == RECORD_ALLOCATED ? 2 : 3);
}

/* NO_STACK unless the record gives its stack by a known number. */
static inline uint32_t numbered_stack(const ring_reader *reader, record_header header, size_t start)
{
    const size_t number = header.detail >> STACK_NUMBER_SHIFT;
    return (uint16_t)header.detail == STACK_BY_NUMBER && header.words == start && number > 0 &&
                   number < reader->numbered_stacks.count
               ? reader->numbered_stacks.items[number]
               : NO_STACK;
}

/* Writes a heap record's events, and returns how many; 0 if it is malformed. An allocation comes
 * last, and lacks its stack. */
static inline size_t decode_heap_record(record from, uint32_t thread, yprof_heap_event *events)
{
    enum {
        KEY_VERBS = 1 << YPROF_FREED | 1 << YPROF_ALL_FREED | 1 << YPROF_MOVING | 1 << YPROF_MOVED |
                    1 << YPROF_NOT_MOVED
    };
    const record_kind kind = from.header.kind;
    const uint64_t bytes = kind == RECORD_KEY ? 0 : shared_word(&from.words[RECORD_START + 1]);
    yprof_heap_event event = {.time = (int64_t)from.ticks,
                              .key = shared_word(&from.words[RECORD_START]),
                              .bytes = bytes,
                              .thread = thread};
    size_t count = 0;
    if (kind == RECORD_KEY) {
        event.verb = from.header.detail;
        if (UNLIKELY(event.verb > YPROF_NOT_MOVED || !(KEY_VERBS >> event.verb & 1)))
            return 0;
    } else if (kind == RECORD_RANGE_FREED) {
        event.verb = YPROF_RANGE_FREED;
    } else if (UNLIKELY(bytes > MAX_BYTES)) {
        return 0;
    } else if (kind == RECORD_SAMPLED) {
        const uint64_t weight = shared_word(&from.words[RECORD_START + 2]);
        event.weight = bytes * (unsigned __int128)weight > MAX_BYTES ? 1 : (uint32_t)weight;
    } else if (kind != RECORD_ALLOCATED) {
        events[count++] =
            (yprof_heap_event){.time = event.time,
                               .key = shared_word(&from.words[RECORD_START + 2]),
                               .verb = kind == RECORD_MOVED ? YPROF_MOVED : YPROF_FREED,
                               .thread = thread};
    }
    events[count++] = event;
    return count;
}

/* The fast path: takes the cursor's record, and those after it up to these ticks, for as long
 * as they are frees or allocations with a numbered stack, in the reader's last heap. Nothing
 * branches on which of the two a record is. Returns the end of the events that it wrote. With a
 * `scale`, they get their true times. */
static inline __attribute__((always_inline)) yprof_heap_event *
decode_ordinary(const ring_reader *reader, ring_cursor *cursor, uint64_t last_ticks,
                yprof_heap_event *event, const yprof_heap_event *end, const tick_scale *scale)
{
    enum {
        FREE_WORDS = RECORD_START + 1,
        ALLOCATION_WORDS,
        NUMBER_SHIFT = 32 + STACK_NUMBER_SHIFT
    };
    const uint64_t free_header =
        header_pack((record_header){RECORD_KEY, reader->last_heap, FREE_WORDS, YPROF_FREED});
    const uint64_t allocation_header = header_pack(
        (record_header){RECORD_ALLOCATED, reader->last_heap, ALLOCATION_WORDS, STACK_BY_NUMBER});
    ring_cursor at = *cursor;
    while (event < end) {
        const uint64_t *words = record_at(reader, at.position);
        const uint64_t header = shared_word(words);
        const uint64_t number = header >> NUMBER_SHIFT;
        const uint32_t allocates = number != 0;
        const uint64_t mask = -(uint64_t)allocates;
        const uint64_t expected = free_header ^ ((free_header ^ allocation_header) & mask);
        const uint64_t bytes = shared_word(&words[RECORD_START + 1]) & mask;
        if (UNLIKELY(header != (expected | number << NUMBER_SHIFT) || bytes > MAX_BYTES ||
                     number >= reader->numbered_stacks.count ||
                     FREE_WORDS + allocates > reader->head - at.position))
            break;
        const uint32_t stack = reader->numbered_stacks.items[number];
        if (!scale && UNLIKELY(stack == NO_STACK))
            break;
        *event++ =
            (yprof_heap_event){.time = scale ? event_time(scale, at.ticks) : (int64_t)at.ticks,
                               .key = shared_word(&words[RECORD_START]),
                               .bytes = bytes,
                               .verb = YPROF_FREED + allocates * (YPROF_ALLOCATED - YPROF_FREED),
                               .thread = reader->thread,
                               .stack = stack};
        __builtin_prefetch(words + 64);
        cursor_advance(&at, reader, FREE_WORDS + allocates);
        if (at.ticks > last_ticks)
            break;
    }
    *cursor = at;
    return event;
}

/* For the loop's thread alone: also applies a record's frames, which begin at the word `start`.
 * NO_STACK if they are malformed. */
uint32_t decode_stack(decoder *self, ring_reader *reader, record from, size_t start);

#endif
