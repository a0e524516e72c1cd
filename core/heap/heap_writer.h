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

/* `of[TOTALS_AT_PEAK]` is brought up to date only when `live` is about to change. */
typedef struct running_totals {
    amount live;
    int64_t peak_seen;
    amount of[TOTALS_KINDS];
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
};

typedef struct heap_writer {
    recorder *owner;
    stream *parts[HEAP_PARTS];
    heap_row state;
    int64_t time; /* of the latest event */
    uint64_t live_bytes;
    uint64_t recent_peak; /* of `live_bytes`, since the caller last reset it */

    /* Context indices + 1. A context that is only a stack is looked up by stack id, unless the heap
     * uses few of the stacks; the others are hashed. */
    YPROF_ARRAY(uint32_t) stack_contexts;
    yprof_map other_contexts;
    yprof_map imported_contexts; /* by context_row.imported and `carried` */
    YPROF_ARRAY(uint64_t) contexts;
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

uint32_t heap_writer_add_context(heap_writer *self, uint64_t key);
uint32_t heap_writer_imported_context(heap_writer *self, uint64_t key, uint32_t imported);
void heap_writer_add_step(heap_writer *self);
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
    const uint64_t key = self->contexts.items[context];
    return (context_row){(yprof_cell)(key >> 32), (uint32_t)key >> 1, (yprof_cell)(key & 1)};
}

static inline uint32_t heap_writer_context(heap_writer *self, uint64_t key)
{
    const bool plain = (uint32_t)key == 0 && key >> 32 < self->stack_contexts.count;
    uint64_t known = plain ? self->stack_contexts.items[key >> 32] : 0;
    if (!known)
        known = yprof_map_get(&self->other_contexts, key);
    return known ? (uint32_t)(known - 1) : heap_writer_add_context(self, key);
}

static inline running_totals *with_peak_updated(const heap_writer *self, running_totals *totals)
{
    if (totals->peak_seen != self->state.peak_event) {
        totals->peak_seen = self->state.peak_event;
        totals->of[TOTALS_AT_PEAK] = totals->live;
    }
    return totals;
}

static inline running_totals *totals_of(heap_writer *self, totals_key key, const live_block *block)
{
    const size_t index = key == TOTALS_BY_STACK ? block->context : block->owner;
    return with_peak_updated(self, &self->totals[key].items[index]);
}

static inline amount amount_of(const live_block *block)
{
    return (amount){block->weight, block->bytes * block->weight};
}

/* Numbers the event that has just changed `live_bytes`. */
static inline int64_t heap_writer_next_event(heap_writer *self)
{
    if (self->time >= self->step_ends[0])
        heap_writer_add_step(self);
    self->steps[0].last = (yprof_cell)self->live_bytes;
    self->steps[0].highest = YPROF_MAX(self->steps[0].highest, self->steps[0].last);
    return ++self->state.events;
}

/* Records an allocation and sets the block's row. The thread's totals must exist. Once the store is
 * full, this and heap_writer_free do nothing. */
HOT void heap_writer_alloc(heap_writer *self, live_block *block, uint64_t address)
{
    if (!recorder_reserve(self->owner, ROW_COST(alloc_row) + CURVES_COST))
        return;
    const amount added = amount_of(block);
#pragma GCC unroll 2
    for (totals_key key = 0; key < TOTALS_KEYS; key++) {
        running_totals *totals = totals_of(self, key, block);
        totals->live += added;
        totals->of[TOTALS_ALL] += added;
    }
    self->live_bytes += added[BYTES];
    self->recent_peak = YPROF_MAX(self->recent_peak, self->live_bytes);
    const int64_t event = heap_writer_next_event(self);
    if ((int64_t)self->live_bytes > self->state.peak_bytes) {
        self->state.peak_bytes = (int64_t)self->live_bytes;
        self->state.peak_event = event;
        self->state.peak_time = self->time;
    }
    block->row = self->parts[PART_ALLOCS]->rows;
    STREAM_ADD(self->parts[PART_ALLOCS], alloc_row, event, self->time, (yprof_cell)block->bytes,
               (yprof_cell)address, block->owner / 2, block->weight, block->context);
    if (block->row % CHUNK_ROWS == 0)
        heap_writer_add_run(self);
}

HOT void subtract_live(heap_writer *self, const live_block *block)
{
    const amount removed = amount_of(block);
#pragma GCC unroll 2
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        totals_of(self, key, block)->live -= removed;
    self->live_bytes -= removed[BYTES];
}

HOT void heap_writer_free(heap_writer *self, const live_block *block)
{
    if (!recorder_reserve(self->owner, FREE_COST + CURVES_COST))
        return;
    subtract_live(self, block);
    const size_t alloc_chunk = block->row / CHUNK_ROWS;
    open_run *run = &self->runs.items[alloc_chunk];
    const int64_t event = heap_writer_next_event(self);
    rows_add(&run->frees, &(free_row){(yprof_cell)(block->row % CHUNK_ROWS), event, self->time},
             WIDTH(free_row));
    self->buffered_frees++;
    if (++run->free_count == CHUNK_ROWS && run->frees.count >= SHORTEST_RUN)
        heap_writer_flush_run(self, alloc_chunk);
    else if (self->buffered_frees > MAX_BUFFERED_FREES)
        heap_writer_save_frees(self);
}

#endif
