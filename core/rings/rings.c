/* The merge. A drain reads the clock, then the heads, and takes what is stamped before that
 * reading. Whatever an event depends on was published before it was stamped, so it is in the same
 * drain or an earlier one, and the host never waits for a writer. For an image that counts its
 * stamps, its last stamp stands in for a clock that may not have moved. */
#include <inttypes.h>

#include "base/parallel.h"
#include "protocol/handshake.h"
#include "protocol/ticks.h"
#include "rings/heap_records.h"
#include "rings/tournament.h"
#include "rings/widening.h"
#include "rings/window_merge.h"

enum {
    RUNS_PER_PROGRESS = 256,
    /* A long drain gives space back to a writer this often. */
    RELEASE_WORDS = 1 << 13,
    /* For how long drains may follow each other before the loop gets to its other work. */
    UNSETTLED_TIME = 10000000,
    /* Past a record that has cut a window short, this many runs for each ring are taken in turns.
     * After a window of less than a SHORT_WINDOW, more such records are likely. */
    RUNS_AFTER_WINDOW = 16,
    RUNS_AFTER_SHORT_WINDOW = 1024,
    SHORT_WINDOW = 1024,
};

/* A reader's next record or, without a reader, a ring set's end. */
typedef struct merge_item {
    uint64_t ticks;
    ring_reader *reader;
    ring_set *set;
} merge_item;

struct rings {
    YPROF_ARRAY(ring_set *) sets;
    YPROF_ARRAY(merge_item) items; /* of this drain: the players of `order` */
    tournament order;
    widening width;
    window_merge *windows; /* NULL until it is needed */
    backlog waiting;
    bool parallel;
    bool unsettled; /* rings_settle is due */
    int64_t unsettled_since;
    clock_reading drained;
    decoder decoder;
    ring_budget budget;
    bool needs_polling;
};

clock_reading rings_now(const rings *self)
{
    enum { TRIES = 3, CLOSE_TICKS = 2000 };
    const rings_setup *setup = &self->decoder.setup;
    const bool trusted = setup->session->counter_trusted;
    clock_reading now = {0};
    for (int i = 0; i < TRIES; i++) {
        const uint64_t before = ticks_now(trusted, true);
        now.time = (int64_t)monotonic_now() - setup->origin;
        now.ticks = ticks_now(trusted, true);
        if (now.ticks - before < CLOSE_TICKS) /* else the thread was interrupted between them */
            break;
    }
    (void)ticks_now(trusted, true); /* its fence keeps later loads behind the reading */
    return now;
}

rings *rings_new(const rings_setup *setup)
{
    rings *self = YPROF_NEW(rings, 1);
    self->decoder.setup = *setup;
    self->decoder.names = recorder_names(setup->recorder);
    self->drained = rings_now(self);
    self->width.max_threads = parallel_threads();
    return self;
}

ring_set *rings_add(rings *self, const ring_set_setup *setup)
{
    YPROF_PUSH(&self->sets, ring_set_new(setup, self->decoder.setup.resolver));
    return YPROF_LAST(&self->sets);
}

void rings_free(rings *self)
{
    if (!self)
        return;
    YPROF_EACH (each, &self->sets)
        ring_set_free(*each, self->decoder.setup.session, &self->budget);
    YPROF_RELEASE(&self->sets);
    YPROF_RELEASE(&self->items);
    YPROF_RELEASE(&self->order.nodes);
    window_merge_free(self->windows);
    heap_pipeline_stop(self->decoder.pipeline);
    free(self);
}

int64_t rings_mark_time(rings *self)
{
    return decoder_sync(&self->decoder, self->drained.ticks);
}

static void report_incomplete(rings *self, const ring_set *set, const char *what,
                              int64_t lost_events)
{
    decoder_flush(&self->decoder);
    const yprof_image *image = &set->setup.image;
    char *reason = yprof_format("%.200s (pid %" PRId64 ") %s", image->command, image->pid, what);
    recorder_incomplete(self->decoder.setup.recorder, reason, lost_events);
    free(reason);
}

static void stop_reading(rings *self, ring_set *set, const char *cause)
{
    if (!set->damaged)
        report_incomplete(self, set, cause, 0);
    set->damaged = true;
    set->setup.memory.image->version = 0;
}

static void found_damage(rings *self, ring_set *set)
{
    stop_reading(self, set, "wrote over the profiler's buffers, and was not recorded after that");
}

/* Moves the item to its reader's next record. False unless that belongs to this drain. */
static inline bool find_record(merge_item *item)
{
    const ring_reader *reader = item->reader;
    const ring_set *set = item->set;
    if (UNLIKELY(reader->tail == reader->head || set->damaged))
        return false;
    item->ticks = shared_word(record_at(reader, reader->tail) + 1);
    if (!UNLIKELY(item->ticks > set->until))
        return true;
    item->ticks = set->until;
    return set->ended || (int32_t)(reader->previous_head - reader->tail) > 0;
}

/* Makes the item its set's end. False unless that is all that the set has left. */
static bool find_end(const rings *self, merge_item *item)
{
    const uint64_t until = self->decoder.scale.until;
    const ring_set *set = item->set;
    item->reader = NULL;
    item->ticks = set->end_ticks ? YPROF_MIN(set->end_ticks, until) : until;
    return set->ended && !set->unread_rings;
}

static void read_heads(rings *self, ring_set *set)
{
    shared_image *shared = set->setup.memory.image;
    /* Before the count of rings, which then has every ring that holds such a stamp. */
    set->until = self->decoder.scale.until;
    if (shared->counts_stamps) {
        const uint64_t last_stamp = shared->last_stamp;
        set->until = YPROF_MIN(last_stamp, YPROF_MAX(set->until, set->last_stamp));
    }
    const uint32_t count = shared->rings;
    if (set->damaged || shared->version != PROTOCOL_VERSION || count < set->readers.count ||
        count > self->decoder.setup.session->max_rings)
        found_damage(self, set);
    while (!set->damaged && set->readers.count < count)
        if (!ring_set_add_reader(set, self->decoder.setup.session))
            stop_reading(self, set, "has more threads than the profiler has address space for");
    if (!set->damaged && shared->lost_events) {
        set->lost_events = true;
        report_incomplete(self, set, "had events that could not be recorded",
                          atomic_exchange(&shared->lost_events, 0));
    }
    if (!set->damaged && shared->lost_children && atomic_exchange(&shared->lost_children, 0))
        report_incomplete(self, set, "started a process that could not reach the profiler's socket",
                          0);
    if (!set->damaged && shared->gave_up && !set->gave_up) {
        set->gave_up = true;
        report_incomplete(self, set, GAVE_UP, 0);
    }

    YPROF_EACH (each, &set->readers) {
        ring_reader *reader = *each;
        reader->previous_head = reader->head;
        reader->head = reader->ring->head;
        reader->mask = (reader->ring->is_large ? reader->capacity : RING_WORDS) - 1;
        const uint32_t unread = reader->head - reader->tail;
        if (unread > reader->mask + 1)
            found_damage(self, set);
        else if (!set->damaged)
            backlog_add(&self->waiting, unread, reader->mask + 1);
        merge_item item = {0, reader, set};
        if (find_record(&item)) {
            YPROF_PUSH(&self->items, item);
            set->unread_rings++;
        }
    }
    if (shared->counts_stamps)
        set->last_stamp = shared->last_stamp;
    self->needs_polling |= set->unread_rings && shared->cannot_wake;
    recorder_lock_names(self->decoder.setup.recorder);
    address_space_refresh(&set->space);
    recorder_unlock_names(self->decoder.setup.recorder);
    merge_item end = {.set = set};
    if (find_end(self, &end))
        YPROF_PUSH(&self->items, end);
}

static void finish(rings *self, ring_set *set, uint64_t ticks)
{
    if (set->finished)
        return;
    set->finished = true;
    const rings_setup *setup = &self->decoder.setup;
    setup->finished(setup->context, set->setup.owner, decoder_sync(&self->decoder, ticks));
}

void rings_finish_early(rings *self, ring_set *ended, const process_event *event)
{
    if (ended->ended && !ended->unread_rings)
        finish(self, ended, event->ticks);
}

/* After its reader has moved on. False if that leaves the item nothing for this drain. */
static inline bool find_next(const rings *self, merge_item *item)
{
    if (find_record(item))
        return true;
    item->set->unread_rings--;
    return find_end(self, item);
}

/* Takes the reader's next record, and those after it up to these ticks, for as long as they are
 * ordinary and the batch has space. False if it took none. */
static inline __attribute__((always_inline)) bool take_ordinary(decoder *self, ring_reader *reader,
                                                                uint64_t last_ticks)
{
    if (UNLIKELY(reader->set->heaps[reader->last_heap] != self->heap || !self->heap))
        return false;
    ring_cursor cursor = cursor_at(reader);
    self->next_event = decode_ordinary(reader, &cursor, last_ticks, self->next_event,
                                       self->batch_end, &self->scale);
    const bool any = cursor.position != reader->tail;
    reader->tail = cursor.position;
    return any;
}

/* Takes the item and perhaps its ring's next records, up to these ticks. False if that leaves it
 * nothing for this drain. */
static inline __attribute__((always_inline)) bool take(rings *self, merge_item *item,
                                                       uint64_t last_ticks)
{
    ring_reader *reader = item->reader;
    ring_set *set = item->set;
    if (UNLIKELY(!reader)) {
        finish(self, set, item->ticks);
        return false;
    }
    const uint32_t start = reader->tail;
    if (!UNLIKELY(set->damaged) && UNLIKELY(!take_ordinary(&self->decoder, reader, last_ticks)) &&
        !decode_next(&self->decoder, reader))
        found_damage(self, set);
    if (UNLIKELY((reader->tail ^ start) >= RELEASE_WORDS))
        atomic_store_explicit(&reader->ring->tail, reader->tail, memory_order_release);
    return find_next(self, item);
}

/* Returns the entry that leads. */
static uint64_t start_order(rings *self)
{
    uint64_t latest = self->decoder.scale.until;
    YPROF_EACH (item, &self->items)
        latest = YPROF_MAX(latest, item->set->until);
    tournament_reset(&self->order, self->items.count, latest);
    uint64_t leader = NO_ENTRY;
    for (size_t i = 0; i < self->items.count; i++)
        leader = tournament_play(&self->order, i, self->items.items[i].ticks);
    return leader;
}

/* Those that have nothing left have no set. */
static void drop_spent_items(rings *self)
{
    size_t kept = 0;
    YPROF_EACH (item, &self->items)
        if (item->set)
            self->items.items[kept++] = *item;
    self->items.count = kept;
}

/* Merges records of any kind on this thread, for at most this many runs of one ring. */
static void take_in_turns(rings *self, size_t max_runs)
{
    uint64_t leader = start_order(self);
    tournament order = self->order;
    for (size_t runs = 0; leader != NO_ENTRY && runs < max_runs; runs++) {
        const size_t player = tournament_player(&order, leader);
        merge_item *item = &self->items.items[player];
        const uint64_t run_end = tournament_run_end(&order, player);
        if (run_end ? take(self, item, YPROF_MIN(run_end - 1, item->set->until))
                    : take(self, item, 0)) {
            leader = tournament_play(&order, player, item->ticks);
        } else {
            leader = tournament_set(&order, player, NO_ENTRY);
            item->set = NULL;
        }
        if (runs % RUNS_PER_PROGRESS == 0)
            self->decoder.setup.session->progress++;
    }
    drop_spent_items(self);
}

/* A window stays clear of every set's end, and of records whose ticks are not their place. */
static window_outcome take_window(rings *self)
{
    uint64_t first = UINT64_MAX;
    uint64_t end = self->decoder.scale.until;
    YPROF_EACH (item, &self->items) {
        const ring_set *set = item->set;
        first = YPROF_MIN(first, item->ticks);
        end = YPROF_MIN(end, set->damaged ? 0 : set->until);
        if (set->ended && set->end_ticks)
            end = YPROF_MIN(end, set->end_ticks);
    }
    if (first >= end || !self->decoder.heap)
        return (window_outcome){.blocked = true};
    YPROF_EACH (item, &self->items)
        if (item->reader)
            window_merge_add(self->windows, item->reader);
    const window_outcome outcome = window_merge_take(self->windows, &self->decoder, first, end);
    YPROF_EACH (item, &self->items) {
        if (!item->reader)
            continue;
        ring_release_space(item->reader);
        if (!find_next(self, item))
            item->set = NULL;
    }
    drop_spent_items(self);
    self->decoder.setup.session->progress++;
    return outcome;
}

static void merge(rings *self)
{
    if (!self->parallel || !backlog_is_spread(&self->waiting))
        take_in_turns(self, SIZE_MAX);
    while (self->items.count) {
        const window_outcome window = take_window(self);
        if (window.blocked || !window.events)
            take_in_turns(self, self->items.count * (window.events < SHORT_WINDOW
                                                         ? RUNS_AFTER_SHORT_WINDOW
                                                         : RUNS_AFTER_WINDOW));
    }
}

static tick_scale scale_between(clock_reading from, clock_reading to, int64_t earliest)
{
    if (to.ticks <= from.ticks) /* the machine was suspended, and its counter reset */
        from = (clock_reading){0, to.time};
    const double time_per_tick = (double)(to.time - from.time) / (double)(to.ticks - from.ticks);
    return (tick_scale){
        from,    to.ticks, time_per_tick, (double)from.time / TIME_STEP, time_per_tick / TIME_STEP,
        earliest};
}

static void count_use(rings *self, int64_t time)
{
    const bool exceeded = ring_budget_exceeded(&self->budget, time);
    YPROF_EACH (set, &self->sets) {
        YPROF_EACH (reader, &(*set)->readers) {
            ring_budget_count(&self->budget, *reader, time);
            if (exceeded)
                ring_budget_trim(&self->budget, *reader, time);
        }
    }
}

/* While the host is settled. */
static void choose_threads(rings *self, bool wide)
{
    recorder *trace = self->decoder.setup.recorder;
    /* Batch sinks are called on the loop thread. */
    self->parallel = decoder_begin(&self->decoder, wide && !recorder_has_heap_sink(trace));
    recorder_set_encoders(trace, self->parallel ? self->width.max_threads : 1);
    if (self->parallel && !self->windows)
        self->windows = window_merge_new(self->width.max_threads);
}

bool rings_drain(rings *self, clock_reading now)
{
    self->decoder.scale = scale_between(self->drained, now, self->decoder.scale.earliest);
    self->drained = now;
    if (!self->unsettled)
        self->needs_polling = false;
    self->waiting = (backlog){0};
    shared_session *session = self->decoder.setup.session;
    session->drained_ticks = now.ticks;
    session->progress++;
    YPROF_EACH (each, &self->sets)
        read_heads(self, *each);
    const bool any = self->items.count > 0;
    const bool wide = widening_update(&self->width, &self->waiting, now.time);
    if (!self->unsettled) {
        self->unsettled = true;
        self->unsettled_since = now.time;
        choose_threads(self, wide);
    }
    merge(self);
    count_use(self, now.time);

    size_t kept = 0;
    YPROF_EACH (each, &self->sets) {
        if ((*each)->finished) {
            decoder_flush(&self->decoder);
            ring_set_free(*each, session, &self->budget);
            continue;
        }
        YPROF_EACH (reader, &(*each)->readers)
            ring_release_space(*reader);
        self->sets.items[kept++] = *each;
    }
    self->sets.count = kept;
    return any;
}

bool rings_can_go_on(const rings *self)
{
    return self->parallel && self->drained.time - self->unsettled_since < UNSETTLED_TIME &&
           rings_behind(self);
}

void rings_settle(rings *self)
{
    decoder_flush(&self->decoder);
    self->unsettled = false;
}

/* A writer can wait with few records left, for the ring to empty so that it can change its size. */
static bool is_behind(const ring_reader *reader)
{
    const uint32_t unread = reader->ring->head - reader->tail;
    return unread > reader->mask / 8 || (unread && reader->ring->writer_waits);
}

bool rings_behind(const rings *self)
{
    YPROF_EACH (set, &self->sets)
        YPROF_EACH (each, &(*set)->readers)
            if (!(*set)->damaged && is_behind(*each))
                return true;
    return false;
}

bool rings_need_polling(const rings *self)
{
    return self->needs_polling;
}
