/* What the merge and the decoder share. */
#ifndef CORE_RINGS_RINGS_STATE_H
#define CORE_RINGS_RINGS_STATE_H

#include "heap/pipeline.h"
#include "rings/rings.h"
#include "symbols/address_space.h"

/* More than any address space holds. */
#define MAX_BYTES ((uint64_t)1 << 48)

#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

/* How much a ring has been used, and when. */
typedef struct ring_use {
    uint32_t tail; /* when it was last counted */
    uint32_t resident_words;
    uint64_t window_words;
    int64_t window_start, active_at, busy_at;
    bool granted; /* it may be large */
} ring_use;

typedef struct ring_reader {
    ring_set *set;
    shared_ring *ring;
    uint32_t capacity; /* in words, at its largest */
    uint32_t mask;
    uint32_t tail;
    uint32_t head;
    uint32_t previous_head; /* at the last drain: records before it are due, whatever their ticks */

    uint32_t thread;
    uint32_t tid; /* 0 until the first RECORD_THREAD */
    /* The thread's last stack: the id of each of its prefixes, from the empty one. */
    YPROF_ARRAY(uint32_t) stacks;
    /* By the same index, those of its frames that are generated, or else 0. Their code can be
     * replaced while the stack stays the same. */
    YPROF_ARRAY(uint64_t) generated;
    uint64_t generated_version;
    YPROF_ARRAY(uint32_t) numbered_stacks; /* by their number; 0 is the empty stack */
    uint8_t last_heap;                     /* of its heap events */
    ring_use use;
} ring_reader;

struct ring_set {
    ring_set_setup setup;
    ring_chain chain;
    YPROF_ARRAY(ring_reader *) readers;
    address_space space;
    yprof_heap *heaps[MAX_IMAGE_HEAPS];
    yprof_map threads; /* a tid to its thread + 1 */

    size_t unread_rings; /* in this drain */
    uint64_t until;      /* the last stamp that this drain takes */
    uint64_t last_stamp; /* after the last drain read the heads */
    uint64_t end_ticks;
    bool ended, finished, damaged, gave_up, lost_events;
};

ring_set *ring_set_new(const ring_set_setup *setup, resolver *symbols);
/* False if the host has no address space for it. */
bool ring_set_add_reader(ring_set *self, const shared_session *session);

/* Gives what has been read back to the ring's writer. */
void ring_release_space(const ring_reader *reader);

/* Zeroed, it has no rings. */
typedef struct ring_budget {
    uint32_t large_rings;
    uint64_t resident_words; /* an estimate */
    bool contended;          /* a busy ring could not be made large */
    int64_t next_trim;
} ring_budget;

/* After a drain: counts what was taken from the ring, and lets it grow if it is busy. */
void ring_budget_count(ring_budget *self, ring_reader *reader, int64_t time);
/* If so, call ring_budget_trim for each ring. */
bool ring_budget_exceeded(ring_budget *self, int64_t time);
void ring_budget_trim(ring_budget *self, ring_reader *reader, int64_t time);
void ring_budget_remove(ring_budget *self, const ring_reader *reader);

void ring_set_free(ring_set *self, const shared_session *session, ring_budget *budget);

/* Turns ticks into times, between the last drain and this one. */
typedef struct tick_scale {
    clock_reading from;
    uint64_t until;
    double time_per_tick;
    double from_step, steps_per_tick; /* the same in units of TIME_STEP */
    int64_t earliest;                 /* that a heap event may be rounded down to */
} tick_scale;

enum { BATCH_EVENTS = 512, SUBMITTED_EVENTS = 2048, TIME_STEP = 1000 /* of heap events */ };

typedef struct decoder {
    rings_setup setup;
    yprof_names *names;
    tick_scale scale;
    int64_t latest; /* of any event so far */

    /* The batch of heap events: in `own_events`, or in the queue of `pipeline`. One more event fits
     * after its end. */
    yprof_heap *heap;
    yprof_heap_event *batch, *next_event, *batch_end;
    yprof_heap_event own_events[BATCH_EVENTS];

    heap_pipeline *pipeline; /* NULL until it is needed */
    bool pipeline_refused;
    bool submitted; /* the pipeline has the recorder */

    uint64_t copy[YPROF_RECORD_MAX / 8 + 1]; /* of a record's data, out of the program's reach */
} decoder;

/* A word that the program may be changing: it is read once. */
static inline uint64_t shared_word(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

/* The spare space after the ring keeps every record's words in bounds. */
static inline const uint64_t *record_at(const ring_reader *reader, uint32_t position)
{
    return &reader->ring->words[position & reader->mask];
}

/* A record stamped before the last drain gets that drain's time. */
static inline double elapsed_ticks(const tick_scale *scale, uint64_t ticks)
{
    const uint64_t clamped = YPROF_MAX(YPROF_MIN(ticks, scale->until), scale->from.ticks);
    return (double)(int64_t)(clamped - scale->from.ticks);
}

static inline int64_t event_time(const tick_scale *scale, uint64_t ticks)
{
    const int64_t time =
        (int64_t)(scale->from_step + elapsed_ticks(scale, ticks) * scale->steps_per_tick) *
        TIME_STEP;
    return YPROF_MAX(time, scale->earliest);
}

/* After decoder_flush. If `parallel`, full batches go to the pipeline. Returns whether they do. */
bool decoder_begin(decoder *self, bool parallel);

/* While batches go to the pipeline: adds events for the caller to fill in, who then calls
 * decoder_pass_full_batch_on. */
yprof_heap_event *decoder_add_events(decoder *self, size_t count);
void decoder_pass_full_batch_on(decoder *self);

/* Takes the reader's next record, of any kind. False if it is malformed. */
bool decode_next(decoder *self, ring_reader *reader);

/* As decoder_flush, and returns a time for what must come after them. */
int64_t decoder_sync(decoder *self, uint64_t ticks);

/* Applies the heap events held so far. Call it before any other use of the recorder. */
void decoder_flush(decoder *self);

#endif
