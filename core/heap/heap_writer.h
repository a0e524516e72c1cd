/* Writes one heap: its rows of allocations and frees, and the totals that follow from them. */
#ifndef CORE_HEAP_HEAP_WRITER_H
#define CORE_HEAP_HEAP_WRITER_H

#include "heap/live_set.h"
#include "trace/write/recorder_state.h"

/* For what runs at every event. */
#define HOT static inline __attribute__((always_inline))

/* A vector, so that it is always stored and loaded whole: a wide load after two narrow stores
 * stalls. */
typedef uint64_t amount __attribute__((vector_size(16), aligned(8)));
enum { COUNT, BYTES };

/* `at_peak` is brought up to date only when what is live is about to change. */
typedef struct running_totals {
    uint64_t context; /* a context_key, in totals by context */
    int64_t peak_seen;
    amount allocated, ended, at_peak, leaked;
} running_totals;

/* The frees, not stored yet, of the blocks in one chunk of allocations. */
typedef struct open_run {
    row_buffer frees;
    uint32_t free_count; /* stored or not */
} open_run;

/* Longer runs compress better; the maximum bounds the memory that they take. */
enum { SHORTEST_RUN = 512, LONG_RUN = CHUNK_ROWS / 4, MAX_BUFFERED_FREES = 1 << 19 };

/* The most bytes that a run takes beyond its cells, and that a free takes with its share of one. */
enum {
    RUN_COST =
        YPROF_STORE_CALL_COST + BLOCK_COST + WIDTH(free_row) * COLUMN_COST + ROW_COST(run_row),
    FREE_COST = ROW_COST(free_row) + RUN_COST / SHORTEST_RUN + 1,
    EVENT_COST = ROW_COST(alloc_row) + CURVES_COST,
};

_Static_assert(FREE_COST <= ROW_COST(alloc_row), "an event of either kind reserves the same");

typedef struct heap_writer {
    recorder *owner;
    stream *parts[HEAP_PARTS];
    heap_row state;
    int64_t time; /* of the latest event */
    uint64_t live_bytes;
    uint64_t recent_peak; /* of `live_bytes`, since the caller last reset it */

    /* Context indices + 1, by context id. An id's later contexts are hashed, as are ids far beyond
     * the number of contexts. */
    YPROF_ARRAY(uint32_t) first_contexts;
    yprof_map other_contexts;
    YPROF_ARRAY(running_totals) totals[TOTALS_KEYS]; /* by context; by owner */

    YPROF_ARRAY(open_run) runs; /* by allocation chunk */
    size_t buffered_frees;
    int64_t saved_events;         /* no buffered free is among them */
    YPROF_ARRAY(free_row) logged; /* the frees of the log that are in no run yet */

    /* The next row of each curve. An end of 0 means that there is none. */
    curve_row steps[CURVE_LEVELS];
    int64_t step_ends[CURVE_LEVELS];
} heap_writer;

void heap_writer_open(heap_writer *self, recorder *owner, const yprof_heap_info *info);
void heap_writer_close(heap_writer *self);

/* A context's id is its stack or, in an imported heap, its context_row.imported. This gives its
 * index, and adds it if it is new. */
uint32_t heap_writer_context(heap_writer *self, uint64_t key, uint32_t id);

/* Records an allocation and sets the block's row. The thread's totals must exist. Once the store is
 * full, these two do nothing. */
void heap_writer_alloc(heap_writer *self, live_block *block, uint64_t address);
void heap_writer_free(heap_writer *self, const live_block *block);

void heap_writer_add_run(heap_writer *self);
void heap_writer_flush_run(heap_writer *self, size_t alloc_chunk);
void heap_writer_save_frees(heap_writer *self);

/* Call heap_writer_leak for each block that the image leaves, then heap_writer_end_image. */
void heap_writer_leak(heap_writer *self, const live_block *block);
void heap_writer_end_image(heap_writer *self, uint32_t image);

void heap_writer_save(heap_writer *self);
/* Once, after the last heap_writer_save. */
void heap_writer_save_totals(heap_writer *self);

static inline uint64_t context_key(uint32_t stack, uint32_t type, bool carried)
{
    return (uint64_t)stack << 32 | (uint64_t)type << 1 | carried;
}

static inline context_row context_of(const heap_writer *self, uint32_t context)
{
    const uint64_t key = self->totals[TOTALS_BY_STACK].items[context].context;
    return (context_row){(yprof_cell)(key >> 32), (uint32_t)key >> 1, (yprof_cell)(key & 1)};
}

static inline uint64_t hashed_context(uint64_t key, uint32_t id)
{
    return key + id * UINT64_C(0x9e3779b97f4a7c15);
}

/* Its index + 1, or 0. */
HOT uint32_t heap_writer_find_context(const heap_writer *self, uint64_t key, uint32_t id)
{
    const running_totals *totals = self->totals[TOTALS_BY_STACK].items;
    size_t known = id < self->first_contexts.count ? self->first_contexts.items[id] : 0;
    if (__builtin_expect(known && totals[known - 1].context == key, true))
        return (uint32_t)known;
    known = yprof_map_get(&self->other_contexts, hashed_context(key, id));
    return known && totals[known - 1].context == key ? (uint32_t)known : 0;
}

static inline amount live_in(const running_totals *totals)
{
    return totals->allocated - totals->ended;
}

HOT running_totals *with_peak_updated(running_totals *totals, int64_t peak_event)
{
    if (__builtin_expect(totals->peak_seen != peak_event, false)) {
        totals->peak_seen = peak_event;
        totals->at_peak = live_in(totals);
    }
    return totals;
}

/* After events of the curve's current step, of which the highest left this many bytes live. */
static inline void heap_writer_set_live(heap_writer *self, uint64_t bytes, uint64_t highest)
{
    self->live_bytes = bytes;
    self->recent_peak = YPROF_MAX(self->recent_peak, highest);
    self->steps[0].last = (yprof_cell)bytes;
    self->steps[0].highest = YPROF_MAX(self->steps[0].highest, (yprof_cell)highest);
}

static inline amount amount_of(const live_block *block)
{
    return (amount){block->weight, block->bytes * block->weight};
}

#endif
