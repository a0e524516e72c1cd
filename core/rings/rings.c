/* The merge. A drain reads the clock, then the heads, and takes what is stamped before that
 * reading. Whatever an event depends on was published before it was stamped, so it is in the same
 * drain or an earlier one, and the host never waits for a writer. For an image that counts its
 * stamps, its last stamp stands in for a clock that may not have moved. */
#include <inttypes.h>
#include <uv.h>

#include "protocol/futex.h"
#include "protocol/handshake.h"
#include "protocol/ticks.h"
#include "rings/ordinary_records.h"
#include "rings/tournament.h"

enum {
    RUNS_PER_PROGRESS = 256,
    /* A long drain gives space back to a writer this often. */
    RELEASE_WORDS = 1 << 13,
    /* A ring that has led this many times in a row probably has a long run of records. */
    LONG_LEAD = 8,
    /* One thread of the host outruns any one ring. The pairing gets its own for PARALLEL_TIME once
     * the other rings together have this many recent words. */
    PARALLEL_WORDS = 4 * RING_WORDS,
    PARALLEL_TIME = 200000000,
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
    bool may_be_parallel, parallel;
    int64_t parallel_until;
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
    self->may_be_parallel = uv_available_parallelism() > 1;
    return self;
}

ring_set *rings_add(rings *self, const ring_set_setup *setup)
{
    ring_set *added = YPROF_NEW(ring_set, 1);
    added->setup = *setup;
    added->chain = ring_chain_start(setup->memory.image);
    address_space_open(&added->space, self->decoder.setup.resolver, setup->image.pid);
    if (setup->ran_before)
        address_space_ran_before(&added->space);
    if (setup->forked_from)
        address_space_inherit(&added->space, &setup->forked_from->space);
    *yprof_map_slot(&added->threads, (uint32_t)setup->first_tid) = setup->image.thread + 1;
    YPROF_PUSH(&self->sets, added);
    return added;
}

static void ring_set_free(rings *owner, ring_set *self)
{
    if (!self->ended) /* or the process would keep the pages for as long as it runs */
        YPROF_EACH (reader, &self->readers)
            madvise((*reader)->ring, ring_stride((*reader)->mask + 1), MADV_REMOVE);
    munmap(self->setup.memory.first_ring,
           ring_stride(owner->decoder.setup.session->first_ring_words));
    YPROF_EACH (reader, &self->readers) {
        if (reader != self->readers.items)
            munmap((*reader)->ring, CHAINED_RING_MAPPING);
        ring_budget_remove(&owner->budget, *reader);
        YPROF_RELEASE(&(*reader)->stacks);
        YPROF_RELEASE(&(*reader)->generated);
        YPROF_RELEASE(&(*reader)->numbered_stacks);
        free(*reader);
    }
    YPROF_RELEASE(&self->readers);
    munmap(self->setup.memory.image, IMAGE_MAPPING);
    address_space_close(&self->space);
    yprof_map_release(&self->threads);
    free(self);
}

void rings_free(rings *self)
{
    if (!self)
        return;
    YPROF_EACH (each, &self->sets)
        ring_set_free(self, *each);
    YPROF_RELEASE(&self->sets);
    YPROF_RELEASE(&self->items);
    YPROF_RELEASE(&self->order.nodes);
    heap_pipeline_stop(self->decoder.pipeline);
    free(self);
}

void ring_set_end(ring_set *self, uint64_t ticks)
{
    self->ended = true;
    self->end_ticks = ticks;
}

bool ring_set_is_read(const ring_set *self)
{
    return !self->damaged && !self->setup.memory.image->gave_up;
}

bool ring_set_lost_events(const ring_set *self)
{
    return self->lost_events || !ring_set_is_read(self);
}

uint32_t ring_set_thread(const ring_set *self, int32_t tid)
{
    const uint64_t known = yprof_map_get(&self->threads, (uint32_t)tid);
    return known ? (uint32_t)(known - 1) : self->setup.image.thread;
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

static bool add_reader(rings *self, ring_set *set)
{
    const shared_session *session = self->decoder.setup.session;
    const bool first = !set->readers.count;
    shared_ring *ring =
        first ? set->setup.memory.first_ring : ring_chain_extend(&set->chain, session);
    if (!ring)
        return false;
    ring_reader *reader = YPROF_NEW(ring_reader, 1);
    *reader = (ring_reader){set, ring, first ? session->first_ring_words : RING_WORDS,
                            RING_WORDS - 1, .thread = set->setup.image.thread};
    YPROF_RESIZE(&reader->stacks, 1);
    YPROF_RESIZE(&reader->numbered_stacks, 1);
    YPROF_PUSH(&set->readers, reader);
    return true;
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
        if (!add_reader(self, set))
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
        if (reader->head - reader->tail > reader->mask + 1)
            found_damage(self, set);
        merge_item item = {0, reader, set};
        if (find_record(&item)) {
            YPROF_PUSH(&self->items, item);
            set->unread_rings++;
        }
    }
    if (shared->counts_stamps)
        set->last_stamp = shared->last_stamp;
    self->needs_polling |= set->unread_rings && shared->cannot_wake;
    address_space_refresh(&set->space);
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
    if (!UNLIKELY(set->damaged) && UNLIKELY(!decode_ordinary(&self->decoder, reader, last_ticks)) &&
        !decode_next(&self->decoder, reader))
        found_damage(self, set);
    if (UNLIKELY((reader->tail ^ start) >= RELEASE_WORDS))
        atomic_store_explicit(&reader->ring->tail, reader->tail, memory_order_release);
    if (find_record(item))
        return true;
    set->unread_rings--;
    return find_end(self, item);
}

/* Returns the entry that leads. */
static uint64_t start_order(rings *self)
{
    uint64_t latest = self->decoder.scale.until;
    YPROF_EACH (item, &self->items)
        latest = YPROF_MAX(latest, item->set->until);
    tournament *order = &self->order;
    tournament_reset(order, self->items.count, latest);
    uint64_t leader = NO_ENTRY;
    for (size_t i = 0; i < self->items.count; i++)
        leader = tournament_set(order, i, tournament_entry(order, i, self->items.items[i].ticks));
    return leader;
}

static void merge(rings *self)
{
    uint64_t leader = start_order(self);
    const tournament order = self->order;
    size_t previous = 0;
    size_t lead = 0;
    for (size_t runs = 1; leader != NO_ENTRY; runs++) {
        const size_t player = tournament_player(&order, leader);
        merge_item *item = &self->items.items[player];
        lead = (lead + 1) * (player == previous);
        previous = player;
        bool more = false;
        if (lead < LONG_LEAD) {
            more = take(self, item, 0);
        } else {
            const uint64_t rival = tournament_rival_time(&order, player);
            more = take(self, item, YPROF_MIN(rival, item->set->until));
        }
        leader = tournament_set(&order, player,
                                more ? tournament_entry(&order, player, item->ticks) : NO_ENTRY);
        if (runs % RUNS_PER_PROGRESS == 0)
            self->decoder.setup.session->progress++;
    }
}

static void release_space(const ring_set *set)
{
    YPROF_EACH (each, &set->readers) {
        shared_ring *ring = (*each)->ring;
        if (ring->tail != (*each)->tail)
            ring->tail = (*each)->tail;
        if (ring->writer_waits && atomic_exchange(&ring->writer_waits, false))
            futex_wake(&ring->tail);
    }
}

static tick_scale scale_between(clock_reading from, clock_reading to)
{
    if (to.ticks <= from.ticks) /* the machine was suspended, and its counter reset */
        from = (clock_reading){0, to.time};
    const double time_per_tick = (double)(to.time - from.time) / (double)(to.ticks - from.ticks);
    return (tick_scale){from, to.ticks, time_per_tick, (double)from.time / TIME_STEP,
                        time_per_tick / TIME_STEP};
}

static void count_use(rings *self, int64_t time)
{
    const bool exceeded = ring_budget_exceeded(&self->budget, time);
    uint64_t all = 0;
    uint64_t busiest = 0;
    YPROF_EACH (set, &self->sets) {
        YPROF_EACH (reader, &(*set)->readers) {
            ring_budget_count(&self->budget, *reader, time);
            if (exceeded)
                ring_budget_trim(&self->budget, *reader, time);
            const uint64_t words = ring_recent_words(*reader, time);
            all += words;
            busiest = YPROF_MAX(busiest, words);
        }
    }
    if (self->may_be_parallel && all - busiest >= PARALLEL_WORDS)
        self->parallel_until = time + PARALLEL_TIME;
    /* Batch sinks are called on the loop thread. */
    self->parallel =
        time < self->parallel_until && !recorder_has_heap_sink(self->decoder.setup.recorder);
}

bool rings_drain(rings *self, clock_reading now)
{
    self->decoder.scale = scale_between(self->drained, now);
    self->drained = now;
    self->needs_polling = false;
    shared_session *session = self->decoder.setup.session;
    session->drained_ticks = now.ticks;
    session->progress++;
    self->items.count = 0;
    YPROF_EACH (each, &self->sets)
        read_heads(self, *each);
    decoder_begin(&self->decoder, self->parallel);
    merge(self);
    decoder_flush(&self->decoder);
    count_use(self, now.time);

    size_t kept = 0;
    YPROF_EACH (each, &self->sets) {
        if ((*each)->finished) {
            ring_set_free(self, *each);
        } else {
            release_space(*each);
            self->sets.items[kept++] = *each;
        }
    }
    self->sets.count = kept;
    return self->items.count > 0;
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
