#include "rings/window_merge.h"

#include "base/parallel.h"
#include "rings/heap_records.h"
#include "rings/tournament.h"

enum {
    /* A window aims at this many events, and each EVENTS_PER_THREAD are worth waking a thread. */
    WINDOW_EVENTS = 1 << 14,
    EVENTS_PER_THREAD = 1 << 11,
    PART_EVENTS = 2 * WINDOW_EVENTS,
    /* Rings and slices differ in length, so there are more parts than threads. */
    PARTS_PER_THREAD = 2,
    MAX_PARTS = PARTS_PER_THREAD * MAX_PARALLEL_THREADS,
    /* Of a window, in ticks. */
    MIN_SPAN = 1 << 6,
    MAX_SPAN = 1 << 23,
    WORDS_PER_EVENT = RECORD_START + 2,
};

#define NO_TICKS UINT64_MAX

/* An allocation whose stack depends on frames that have not been applied yet. */
typedef struct missing_stack {
    uint32_t position;           /* of its record */
    uint32_t first_event, event; /* the record's, and the allocation, in their lane */
    uint32_t number, old_stack;  /* what the record gives a new meaning, or 0 */
} missing_stack;

/* One ring's share of the window. Its events have ticks for their times. */
typedef struct lane {
    ring_reader *reader;
    uint32_t tail;
    yprof_heap_event *events;
    size_t count;
    size_t first_missing, missing_count;
} lane;

typedef struct event_range {
    const yprof_heap_event *next, *end;
} event_range;

/* What one call of a thread has to itself. */
typedef struct part {
    yprof_heap_event *events; /* of its lanes */
    YPROF_ARRAY(missing_stack) missing;
    uint64_t latest; /* the ticks of its last event */
    uint64_t stop;   /* those of the first record that it could not take */

    YPROF_ARRAY(event_range) ranges;
    tournament order;
} part;

struct window_merge {
    thread_pool *pool;
    size_t max_threads;
    uint64_t span;
    size_t expected_events;

    /* Of this window. */
    const decoder *target;
    YPROF_ARRAY(lane) lanes;
    uint64_t first, end; /* ticks; the end is not in it */
    size_t part_count;
    yprof_heap_event *merged;
    part parts[MAX_PARTS];
};

window_merge *window_merge_new(size_t threads)
{
    window_merge *self = YPROF_NEW(window_merge, 1);
    self->pool = thread_pool_new("decoding");
    self->max_threads = threads;
    self->span = MAX_SPAN / 8;
    self->expected_events = WINDOW_EVENTS;
    return self;
}

void window_merge_free(window_merge *self)
{
    if (!self)
        return;
    thread_pool_free(self->pool);
    for (part *each = self->parts; each < self->parts + MAX_PARTS; each++) {
        free(each->events);
        YPROF_RELEASE(&each->missing);
        YPROF_RELEASE(&each->ranges);
        YPROF_RELEASE(&each->order.nodes);
    }
    YPROF_RELEASE(&self->lanes);
    free(self);
}

void window_merge_add(window_merge *self, ring_reader *reader)
{
    YPROF_PUSH(&self->lanes, {reader});
}

/* ---- Decoding ---- */

/* Until the frames are applied, the number that they get stands for no stack. */
static void note_missing(part *own, ring_reader *reader, record_header header,
                         missing_stack missing)
{
    const uint32_t number = header.detail >> STACK_NUMBER_SHIFT;
    if (number && number < reader->numbered_stacks.count) {
        missing.number = number;
        missing.old_stack = reader->numbered_stacks.items[number];
        reader->numbered_stacks.items[number] = NO_STACK;
    }
    YPROF_PUSH(&own->missing, missing);
}

/* Any record of the window's heap. Returns the end of its events. */
static yprof_heap_event *decode_one(const window_merge *self, part *own, const lane *into,
                                    ring_cursor *cursor, yprof_heap_event *events)
{
    ring_reader *reader = into->reader;
    record next;
    if (!read_record(reader, cursor->position, &next) || !is_heap_record(next.header) ||
        reader->set->heaps[next.header.heap] != self->target->heap)
        return events;
    next.ticks = cursor->ticks;
    yprof_heap_event *end = events + decode_heap_record(next, reader->thread, events);
    if (end == events)
        return events;
    const size_t start = stack_start(next.header);
    if (start && (end[-1].stack = numbered_stack(reader, next.header, start)) == NO_STACK)
        note_missing(own, reader, next.header,
                     (missing_stack){cursor->position, (uint32_t)(events - into->events),
                                     (uint32_t)(end - 1 - into->events)});
    reader->last_heap = next.header.heap;
    cursor_advance(cursor, reader, next.header.words);
    return end;
}

/* Leaves the reader's tail and stacks as they were, so that the lane can be decoded again up to an
 * earlier end. */
static void decode_lane(const window_merge *self, part *own, lane *into)
{
    ring_reader *reader = into->reader;
    const yprof_heap_event *full = own->events + PART_EVENTS - MAX_RECORD_EVENTS;
    ring_cursor cursor = cursor_at(reader);
    yprof_heap_event *next = into->events;
    into->first_missing = own->missing.count;
    while (cursor.position != reader->head && cursor.ticks < self->end) {
        const yprof_heap_event *before = next;
        if (reader->set->heaps[reader->last_heap] == self->target->heap)
            next = decode_ordinary(reader, &cursor, self->end - 1, next, full, NULL);
        if (next == before && next < full)
            next = decode_one(self, own, into, &cursor, next);
        if (next == before) {
            own->stop = YPROF_MIN(own->stop, cursor.ticks);
            break;
        }
        own->latest = YPROF_MAX(own->latest, (uint64_t)next[-1].time);
    }
    for (size_t i = own->missing.count; i-- > into->first_missing;)
        if (own->missing.items[i].number)
            reader->numbered_stacks.items[own->missing.items[i].number] =
                own->missing.items[i].old_stack;
    into->missing_count = own->missing.count - into->first_missing;
    into->tail = cursor.position;
    into->count = (size_t)(next - into->events);
}

static void decode_part(void *context, size_t index)
{
    window_merge *self = context;
    part own = self->parts[index];
    if (own.latest < self->end) /* it is done, and the window has not shrunk past its events */
        return;
    if (!own.events)
        own.events = YPROF_NEW(yprof_heap_event, PART_EVENTS);
    own.missing.count = own.latest = 0;
    own.stop = NO_TICKS;
    yprof_heap_event *next = own.events;
    for (size_t i = index; i < self->lanes.count; i += self->part_count) {
        lane *each = &self->lanes.items[i];
        each->events = next;
        decode_lane(self, &own, each);
        next += each->count;
    }
    self->parts[index] = own;
}

static size_t threads_for(const window_merge *self, size_t events)
{
    return YPROF_MIN(1 + events / EVENTS_PER_THREAD, self->max_threads);
}

/* Returns whether a record cut the window short. */
static bool decode_lanes(window_merge *self)
{
    size_t words = 0;
    YPROF_EACH (each, &self->lanes)
        words += each->reader->head - each->reader->tail;
    const size_t threads =
        threads_for(self, YPROF_MIN(words / WORDS_PER_EVENT, self->expected_events));
    self->part_count = YPROF_MIN(self->lanes.count, threads * PARTS_PER_THREAD);
    for (size_t i = 0; i < self->part_count; i++)
        self->parts[i].latest = NO_TICKS;
    thread_pool_run(self->pool, threads, self->part_count, decode_part, self);

    uint64_t stop = NO_TICKS;
    for (size_t i = 0; i < self->part_count; i++)
        stop = YPROF_MIN(stop, self->parts[i].stop);
    if (stop == NO_TICKS)
        return false;
    self->end = YPROF_MAX(stop, self->first);
    thread_pool_run(self->pool, threads, self->part_count, decode_part, self);
    return true;
}

/* False if the lane had to end before a malformed stack. */
static bool find_stacks(decoder *target, const part *own, lane *into)
{
    for (size_t i = 0; i < into->missing_count; i++) {
        const missing_stack *missing = &own->missing.items[into->first_missing + i];
        record again;
        uint32_t stack = NO_STACK;
        if (read_record(into->reader, missing->position, &again))
            stack = decode_stack(target, into->reader, again, stack_start(again.header));
        into->events[missing->event].stack = stack;
        if (stack == NO_STACK) {
            into->count = missing->first_event;
            into->tail = missing->position;
            return false;
        }
    }
    return true;
}

/* ---- Merging ---- */

/* How many of the lane's events come before this slice. */
static size_t before_slice(const window_merge *self, const lane *of, size_t slice)
{
    if (slice == 0 || slice == self->part_count)
        return slice ? of->count : 0;
    const uint64_t ticks = self->first + (self->end - self->first) * slice / self->part_count;
    size_t low = 0;
    for (size_t high = of->count; low < high;) {
        const size_t middle = (low + high) / 2;
        if ((uint64_t)of->events[middle].time < ticks)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void merge_slice(void *context, size_t slice)
{
    window_merge *self = context;
    part *own = &self->parts[slice];
    yprof_heap_event *merged = self->merged;
    own->ranges.count = 0;
    YPROF_EACH (each, &self->lanes) {
        const size_t first = before_slice(self, each, slice);
        const size_t end = before_slice(self, each, slice + 1);
        merged += first;
        if (first < end)
            YPROF_PUSH(&own->ranges, {each->events + first, each->events + end});
    }
    event_range *ranges = own->ranges.items;
    tournament_reset(&own->order, own->ranges.count, self->end);
    tournament order = own->order;
    uint64_t leader = NO_ENTRY;
    for (size_t i = 0; i < own->ranges.count; i++)
        leader = tournament_play(&order, i, (uint64_t)ranges[i].next->time);

    const tick_scale scale = self->target->scale;
    while (leader != NO_ENTRY) {
        const size_t player = tournament_player(&order, leader);
        const uint64_t last_ticks = tournament_run_end(&order, player);
        const yprof_heap_event *next = ranges[player].next;
        const yprof_heap_event *end = ranges[player].end;
        do {
            *merged = *next;
            merged++->time = event_time(&scale, (uint64_t)next++->time);
        } while (next < end && (uint64_t)next->time < last_ticks);
        ranges[player].next = next;
        leader = next < end ? tournament_play(&order, player, (uint64_t)next->time)
                            : tournament_set(&order, player, NO_ENTRY);
    }
}

/* ---- Windows ---- */

/* Aims the next window at WINDOW_EVENTS, or at the distance between the records that cut them. */
static void adapt_span(window_merge *self, window_outcome outcome)
{
    const uint64_t span = self->end - self->first;
    uint64_t next = self->span;
    if (outcome.blocked)
        next = YPROF_MIN(next, next / 2 + span);
    else if (span == self->span || outcome.events > WINDOW_EVENTS)
        next = span * WINDOW_EVENTS / YPROF_MAX(outcome.events, WINDOW_EVENTS / 2);
    self->span = YPROF_MIN(YPROF_MAX(next, MIN_SPAN), MAX_SPAN);
    self->expected_events = outcome.blocked ? 2 * outcome.events : WINDOW_EVENTS;
}

window_outcome window_merge_take(window_merge *self, decoder *target, uint64_t first, uint64_t end)
{
    self->target = target;
    self->first = first;
    self->end = first + YPROF_MIN(end - first, self->span);
    window_outcome outcome = {.blocked = decode_lanes(self)};
    for (size_t i = 0; i < self->lanes.count; i++) {
        lane *each = &self->lanes.items[i];
        outcome.blocked |= !find_stacks(target, &self->parts[i % self->part_count], each);
        outcome.events += each->count;
        each->reader->tail = each->tail;
    }
    const size_t threads = threads_for(self, outcome.events);
    self->part_count = threads > 1 ? threads * PARTS_PER_THREAD : 1;
    self->merged = decoder_add_events(target, outcome.events);
    thread_pool_run(self->pool, threads, self->part_count, merge_slice, self);
    decoder_pass_full_batch_on(target);
    adapt_span(self, outcome);
    self->lanes.count = 0;
    return outcome;
}
