/* What the merge and the decoder share. */
#ifndef CORE_RINGS_RINGS_STATE_H
#define CORE_RINGS_RINGS_STATE_H

#include "rings/rings.h"
#include "symbols/address_space.h"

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
    YPROF_ARRAY(uint32_t) numbered_stacks; /* by their number - 1 */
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

/* Turns ticks into times, between the last drain and this one. */
typedef struct tick_scale {
    clock_reading from;
    uint64_t until;
    double time_per_tick;
} tick_scale;

enum { BATCH_EVENTS = 512 };

typedef struct decoder {
    rings_setup setup;
    yprof_names *names;
    tick_scale scale;
    int64_t earliest; /* that a heap event may be rounded down to */
    int64_t latest;   /* of any event so far */

    yprof_heap *heap;
    size_t event_count;
    yprof_heap_event events[BATCH_EVENTS];
    uint64_t copy[YPROF_RECORD_MAX / 8 + 1]; /* of a record's data, out of the program's reach */
} decoder;

/* A word that the program may be changing: it is read once. */
static inline uint64_t shared_word(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_RELAXED);
}

static inline uint64_t next_ticks(const ring_reader *reader)
{
    return shared_word(&reader->ring->words[(reader->tail & reader->mask) + 1]);
}

/* Takes the reader's next record, and those after it up to these ticks. False at a malformed one.
 */
bool decode_run(decoder *self, ring_reader *reader, uint64_t last_ticks);

/* Applies the heap events held so far, and returns a time for what must come after them. */
int64_t decoder_sync(decoder *self, uint64_t ticks);

void decoder_flush(decoder *self);

#endif
