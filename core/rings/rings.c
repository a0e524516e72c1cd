/* The merge. A drain reads the clock, then the heads, and takes what is stamped before that
 * reading. Whatever an event depends on was published before it was stamped, so it is in the same
 * drain or an earlier one, and the host never waits for a writer. */
#include <inttypes.h>

#include "base/priority_queue.h"
#include "rings/feed.h"

/* A reader's next record or, without a reader, a feed's end. */
typedef struct turn {
    uint64_t ticks;
    ring_reader *reader;
    feed *feed;
} turn;

struct rings {
    YPROF_ARRAY(feed *) feeds;
    YPROF_ARRAY(turn) turns; /* a binary heap, the earliest first */
    moment drained;
    decoder decoder;
};

moment rings_now(const rings *self)
{
    enum { TRIES = 3, CLOSE_TICKS = 2000 };
    const rings_setup *setup = &self->decoder.setup;
    const bool trusted = setup->session->counter_trusted;
    moment now = {0};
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
    return self;
}

feed *rings_add(rings *self, const feed_setup *setup)
{
    feed *added = YPROF_NEW(feed, 1);
    added->setup = *setup;
    added->chain = ring_chain_start(setup->shared);
    address_space_open(&added->space, self->decoder.setup.resolver, setup->image.pid);
    *yprof_map_slot(&added->threads, (uint32_t)setup->first_tid) = setup->image.thread + 1;
    YPROF_PUSH(&self->feeds, added);
    return added;
}

static void feed_free(feed *self)
{
    YPROF_EACH (reader, &self->readers) {
        munmap((*reader)->ring, ring_span((*reader)->mask + 1) + SHARED_UNIT);
        YPROF_RELEASE(&(*reader)->stacks);
        free(*reader);
    }
    YPROF_RELEASE(&self->readers);
    munmap(self->setup.shared, IMAGE_MAPPING);
    address_space_close(&self->space);
    yprof_map_release(&self->threads);
    free(self);
}

void rings_free(rings *self)
{
    if (!self)
        return;
    YPROF_EACH (each, &self->feeds)
        feed_free(*each);
    YPROF_RELEASE(&self->feeds);
    YPROF_RELEASE(&self->turns);
    free(self);
}

void feed_end(feed *self, uint64_t ticks)
{
    self->ended = true;
    self->end_ticks = ticks;
}

static void report(rings *self, const feed *source, const char *what, int64_t lost_events)
{
    const yprof_image *image = &source->setup.image;
    char *reason = yprof_format("%.200s (pid %" PRId64 ") %s", image->command, image->pid, what);
    recorder_incomplete(self->decoder.setup.recorder, reason, lost_events);
    free(reason);
}

static void give_up(rings *self, feed *source, const char *cause)
{
    if (!source->damaged)
        report(self, source, cause, 0);
    source->damaged = true;
    source->setup.shared->version = 0;
}

static void found_damage(rings *self, feed *source)
{
    give_up(self, source, "wrote over the profiler's buffers, and was not recorded after that");
}

static inline bool is_earlier(const void *unused, const turn *a, const turn *b)
{
    (void)unused;
    return a->ticks < b->ticks;
}

/* Gives the reader a turn, if its next record belongs to this drain. */
static bool queue_reader(rings *self, ring_reader *reader)
{
    if (reader->tail == reader->head || reader->feed->damaged)
        return false;
    const uint64_t until = self->decoder.scale.until;
    const uint64_t ticks = next_ticks(reader);
    if (ticks > until && !reader->feed->ended && (int32_t)(reader->overdue - reader->tail) <= 0)
        return false;
    QUEUE_PUSH(&self->turns, is_earlier, NULL, {YPROF_MIN(ticks, until), reader, reader->feed});
    return true;
}

static void queue_end(rings *self, feed *source)
{
    const uint64_t until = self->decoder.scale.until;
    if (source->ended && !source->unread_rings)
        QUEUE_PUSH(&self->turns, is_earlier, NULL,
                   {source->end_ticks ? YPROF_MIN(source->end_ticks, until) : until, NULL, source});
}

static bool add_reader(rings *self, feed *source)
{
    uint32_t words = 0;
    shared_ring *ring = ring_chain_extend(&source->chain, self->decoder.setup.session, &words);
    if (!ring)
        return false;
    ring_reader *reader = YPROF_NEW(ring_reader, 1);
    *reader = (ring_reader){source, ring, words - 1, .thread = source->setup.image.thread};
    YPROF_RESIZE(&reader->stacks, 1);
    YPROF_PUSH(&source->readers, reader);
    return true;
}

static void read_heads(rings *self, feed *source)
{
    shared_image *shared = source->setup.shared;
    const uint32_t count = shared->rings;
    if (source->damaged || shared->version != PROTOCOL_VERSION || count < source->readers.count ||
        count > self->decoder.setup.session->max_rings)
        found_damage(self, source);
    while (!source->damaged && source->readers.count < count)
        if (!add_reader(self, source))
            give_up(self, source, "has more threads than the profiler has address space for");
    if (!source->damaged && shared->lost_events)
        report(self, source, "had events that could not be recorded",
               atomic_exchange(&shared->lost_events, 0));

    if (!source->damaged && shared->lost_children && atomic_exchange(&shared->lost_children, 0))
        report(self, source, "started a process that could not reach the profiler's socket", 0);

    YPROF_EACH (each, &source->readers) {
        ring_reader *reader = *each;
        reader->overdue = reader->head;
        reader->head = reader->ring->head;
        if (reader->head - reader->tail > reader->mask + 1)
            found_damage(self, source);
        source->unread_rings += queue_reader(self, reader);
    }
    queue_end(self, source);
}

static void finish(rings *self, feed *source, uint64_t ticks)
{
    if (source->finished)
        return;
    source->finished = true;
    const rings_setup *setup = &self->decoder.setup;
    setup->finished(setup->context, source->setup.owner, decoder_settle(&self->decoder, ticks));
}

void rings_finish_early(rings *self, feed *ended, const notice *place)
{
    if (ended->ended && !ended->unread_rings)
        finish(self, ended, place->ticks);
}

static void take_turn(rings *self)
{
    const turn next = QUEUE_POP(&self->turns, is_earlier, NULL);
    if (!next.reader) {
        finish(self, next.feed, next.ticks);
        return;
    }
    const uint64_t last =
        self->turns.count ? self->turns.items[0].ticks : self->decoder.scale.until;
    if (!next.feed->damaged && !decode_run(&self->decoder, next.reader, last))
        found_damage(self, next.feed);
    if (!queue_reader(self, next.reader)) {
        next.feed->unread_rings--;
        queue_end(self, next.feed);
    }
}

static void release_room(const feed *source)
{
    YPROF_EACH (each, &source->readers) {
        shared_ring *ring = (*each)->ring;
        if (ring->tail != (*each)->tail)
            ring->tail = (*each)->tail;
        if (ring->writer_waits && atomic_exchange(&ring->writer_waits, false))
            futex_wake(&ring->tail);
    }
}

static tick_scale scale_between(moment from, moment to)
{
    if (to.ticks <= from.ticks) /* the machine was suspended, and its counter reset */
        from = (moment){0, to.time};
    return (tick_scale){from, to.ticks,
                        (double)(to.time - from.time) / (double)(to.ticks - from.ticks)};
}

bool rings_drain(rings *self, moment now)
{
    self->decoder.scale = scale_between(self->drained, now);
    self->drained = now;
    YPROF_EACH (each, &self->feeds)
        read_heads(self, *each);
    const bool any = self->turns.count;
    while (self->turns.count)
        take_turn(self);
    decoder_flush(&self->decoder);

    size_t kept = 0;
    YPROF_EACH (each, &self->feeds) {
        if ((*each)->finished) {
            feed_free(*each);
        } else {
            release_room(*each);
            self->feeds.items[kept++] = *each;
        }
    }
    self->feeds.count = kept;
    return any;
}

bool rings_behind(const rings *self)
{
    YPROF_EACH (source, &self->feeds)
        YPROF_EACH (each, &(*source)->readers)
            if (!(*source)->damaged && (*each)->ring->head - (*each)->tail > (*each)->mask / 8)
                return true;
    return false;
}
