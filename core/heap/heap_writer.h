/* Writes one heap: its rows of allocations and frees, and the totals that follow from them. */
#ifndef CORE_HEAP_HEAP_WRITER_H
#define CORE_HEAP_HEAP_WRITER_H

#include "heap/changes.h"
#include "heap/contexts.h"
#include "trace/write/recorder_state.h"

/* For what runs at every event. */
#define HOT static inline __attribute__((always_inline))

typedef struct amount {
    uint64_t count, bytes;
} amount;

/* `at_peak` is brought up to date only when what is live is about to change. */
typedef struct running_totals {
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

/* Empties the batch. The rows of new blocks count up from 0. Once the store is full, changes are
 * dropped. */
void heap_writer_apply(heap_writer *self, change_batch *changes);

void heap_writer_add_run(heap_writer *self);
void heap_writer_flush_run(heap_writer *self, size_t alloc_chunk);
void heap_writer_save_frees(heap_writer *self);

/* Call heap_writer_leak for each block that the image leaves, then heap_writer_end_image. */
void heap_writer_leak(heap_writer *self, const live_block *block);
void heap_writer_end_image(heap_writer *self, uint32_t image, int64_t time);

void heap_writer_save(heap_writer *self);
/* Once, after the last heap_writer_save. */
void heap_writer_save_totals(heap_writer *self, const context_index *contexts);

static inline void add_amount(amount *sum, amount added)
{
    sum->count += added.count;
    sum->bytes += added.bytes;
}

static inline amount live_in(const running_totals *totals)
{
    return (amount){totals->allocated.count - totals->ended.count,
                    totals->allocated.bytes - totals->ended.bytes};
}

static inline amount amount_of(const live_block *block)
{
    return (amount){block->weight, block->bytes * block->weight};
}

#endif
