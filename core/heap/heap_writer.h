/* The books of one heap: its rows of births and deaths, and the totals that follow from them. */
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
typedef struct tally {
    amount live;
    int64_t peak_seen;
    amount of[TOTALS_KINDS];
} tally;

/* Deaths of the blocks of one birth chunk that are not stored yet. */
typedef struct open_run {
    row_buffer deaths;
    uint32_t dead; /* stored or not */
} open_run;

typedef struct ledger {
    stream *parts[HEAP_PARTS];
    heap_row state, saved;
    int64_t time; /* of the latest event */
    uint64_t live_bytes;

    /* Contexts, as an index + 1. Those that are just a stack need no hashing, in a heap that uses a
     * good part of the stacks. */
    YPROF_ARRAY(uint32_t) plain_contexts;
    yprof_map other_contexts;
    YPROF_ARRAY(uint64_t) contexts;
    YPROF_ARRAY(tally) tallies[TOTALS_KEYS]; /* by context; by owner */

    YPROF_ARRAY(open_run) runs; /* by birth chunk */
    size_t held_deaths;

    curve_row step; /* the last row of the curve, which is brought up to date from here */
    int64_t step_end;
} ledger;

void ledger_open(ledger *self, recorder *owner, const yprof_heap_info *info);
void ledger_close(ledger *self);

uint32_t ledger_add_context(ledger *self, uint64_t key);
void ledger_add_step(ledger *self);
void ledger_add_run(ledger *self);
void ledger_store_run(ledger *self, size_t birth_chunk);
void ledger_store_runs(ledger *self);

/* Call ledger_leak for each block that the image leaves, then ledger_end_image. */
void ledger_leak(ledger *self, const live_block *block);
void ledger_end_image(ledger *self, uint32_t image);

void ledger_save(ledger *self, stream *heaps, bool with_totals);

static inline uint64_t context_key(uint32_t stack, uint32_t type, bool carried)
{
    return (uint64_t)stack << 32 | (uint64_t)type << 1 | carried;
}

static inline context_row context_of(const ledger *self, uint32_t context)
{
    const uint64_t key = self->contexts.items[context];
    return (context_row){(yprof_cell)(key >> 32), (uint32_t)key >> 1, (yprof_cell)(key & 1)};
}

static inline uint32_t ledger_context(ledger *self, uint64_t key)
{
    const bool plain = (uint32_t)key == 0 && key >> 32 < self->plain_contexts.count;
    uint64_t known = plain ? self->plain_contexts.items[key >> 32] : 0;
    if (!known)
        known = yprof_map_get(&self->other_contexts, key);
    return known ? (uint32_t)(known - 1) : ledger_add_context(self, key);
}

static inline tally *settled(const ledger *self, tally *totals)
{
    if (totals->peak_seen != self->state.peak_event) {
        totals->peak_seen = self->state.peak_event;
        totals->of[TOTALS_AT_PEAK] = totals->live;
    }
    return totals;
}

static inline tally *tally_of(ledger *self, totals_key key, const live_block *block)
{
    const size_t index = key == TOTALS_BY_STACK ? block->context : block->owner;
    return settled(self, &self->tallies[key].items[index]);
}

static inline amount amount_of(const live_block *block)
{
    return (amount){block->weight, block->bytes * block->weight};
}

/* Numbers the event that has just changed `live_bytes`. */
static inline int64_t ledger_next_event(ledger *self)
{
    if (self->time >= self->step_end)
        ledger_add_step(self);
    self->step.last = (yprof_cell)self->live_bytes;
    self->step.highest = YPROF_MAX(self->step.highest, self->step.last);
    return ++self->state.events;
}

/* Gives the block its row. The thread's tallies exist. */
HOT void ledger_birth(ledger *self, live_block *block, uint64_t address)
{
    const amount born = amount_of(block);
#pragma GCC unroll 2
    for (totals_key key = 0; key < TOTALS_KEYS; key++) {
        tally *totals = tally_of(self, key, block);
        totals->live += born;
        totals->of[TOTALS_ALL] += born;
    }
    self->live_bytes += born[BYTES];
    const int64_t event = ledger_next_event(self);
    if ((int64_t)self->live_bytes > self->state.peak_bytes) {
        self->state.peak_bytes = (int64_t)self->live_bytes;
        self->state.peak_event = event;
        self->state.peak_time = self->time;
    }
    block->row = self->parts[PART_BIRTHS]->rows;
    STREAM_ADD(self->parts[PART_BIRTHS], birth_row, event, self->time, (yprof_cell)block->bytes,
               (yprof_cell)address, block->owner / 2, block->weight, block->context);
    if (block->row % CHUNK_ROWS == 0)
        ledger_add_run(self);
}

HOT void ledger_withdraw(ledger *self, const live_block *block)
{
    const amount gone = amount_of(block);
#pragma GCC unroll 2
    for (totals_key key = 0; key < TOTALS_KEYS; key++)
        tally_of(self, key, block)->live -= gone;
    self->live_bytes -= gone[BYTES];
}

/* Longer runs compress better, and memory bounds them. */
enum { MOST_HELD_DEATHS = 1 << 19 };

HOT void ledger_death(ledger *self, const live_block *block)
{
    ledger_withdraw(self, block);
    const size_t birth_chunk = block->row / CHUNK_ROWS;
    open_run *run = &self->runs.items[birth_chunk];
    const int64_t event = ledger_next_event(self);
    rows_add(&run->deaths, &(death_row){(yprof_cell)(block->row % CHUNK_ROWS), event, self->time},
             WIDTH(death_row));
    self->held_deaths++;
    if (++run->dead == CHUNK_ROWS)
        ledger_store_run(self, birth_chunk);
    else if (self->held_deaths > MOST_HELD_DEATHS)
        ledger_store_runs(self);
}

#endif
