/* Writes allocations and frees that need no reservation, chunk or step of the curve beyond the
 * current ones. That is nearly all, and such a batch keeps its state in local variables. Between
 * batch_begin and batch_end, call nothing else that changes the writer. */
#ifndef CORE_HEAP_EVENT_BATCH_H
#define CORE_HEAP_EVENT_BATCH_H

#include "heap/heap_writer.h"

typedef struct event_batch {
    heap_writer *target;
    int64_t time; /* of the next event; it must stay within the curve's step */
    int64_t events;
    uint64_t live_bytes, highest;
    uint64_t row;
    yprof_cell *cells, *cells_end; /* of the next row, and of the first without space */
    size_t stride;
} event_batch;

/* How many events the space that is reserved already is sure to hold. */
static inline size_t batch_limit(const heap_writer *target)
{
    return (size_t)YPROF_MAX(target->owner->space.credit, 0) / EVENT_COST;
}

HOT event_batch batch_begin(heap_writer *target)
{
    const stream *allocs = target->parts[PART_ALLOCS];
    const row_buffer *open = &allocs->open;
    return (event_batch){
        .target = target,
        .time = target->time,
        .events = target->state.events,
        .live_bytes = target->live_bytes,
        .row = allocs->rows,
        .cells = open->cells ? open->cells + open->count : NULL,
        .cells_end = open->cells ? open->cells + YPROF_MIN(open->capacity, CHUNK_ROWS) : NULL,
        .stride = open->capacity};
}

HOT bool batch_has_row(const event_batch *self)
{
    return self->cells != self->cells_end;
}

HOT running_totals *totals_of(heap_writer *self, totals_key key, const live_block *block)
{
    const size_t index = key == TOTALS_BY_STACK ? block->context : block->owner;
    return with_peak_updated(&self->totals[key].items[index], self->state.peak_event);
}

/* Sets the block's row, which the batch must have. */
HOT void batch_alloc(event_batch *self, live_block *block, uint64_t address)
{
    heap_writer *target = self->target;
    const amount added = amount_of(block);
    totals_of(target, TOTALS_BY_STACK, block)->allocated += added;
    totals_of(target, TOTALS_BY_THREAD, block)->allocated += added;
    self->live_bytes += added[BYTES];
    self->highest = YPROF_MAX(self->highest, self->live_bytes);
    self->events++;
    if (__builtin_expect((int64_t)self->live_bytes > target->state.peak_bytes, false)) {
        target->state.peak_bytes = (int64_t)self->live_bytes;
        target->state.peak_event = self->events;
        target->state.peak_time = self->time;
    }
    block->row = self->row++;
    rows_set(self->cells++, self->stride,
             &(alloc_row){self->events, self->time, (yprof_cell)block->bytes, (yprof_cell)address,
                          block->owner / 2, block->weight, block->context},
             WIDTH(alloc_row));
}

/* Returns the bytes that the block stood for. */
HOT uint64_t end_in_totals(heap_writer *target, const live_block *block)
{
    const amount removed = amount_of(block);
    totals_of(target, TOTALS_BY_STACK, block)->ended += removed;
    totals_of(target, TOTALS_BY_THREAD, block)->ended += removed;
    return removed[BYTES];
}

HOT void batch_free(event_batch *self, const live_block *block)
{
    heap_writer *target = self->target;
    self->live_bytes -= end_in_totals(target, block);
    const size_t alloc_chunk = block->row / CHUNK_ROWS;
    open_run *run = &target->runs.items[alloc_chunk];
    rows_add(&run->frees,
             &(free_row){(yprof_cell)(block->row % CHUNK_ROWS), ++self->events, self->time},
             WIDTH(free_row));
    target->buffered_frees++;
    if (__builtin_expect(++run->free_count == CHUNK_ROWS, false) &&
        run->frees.count >= SHORTEST_RUN)
        heap_writer_flush_run(target, alloc_chunk);
}

/* Returns how many events it had, for which the caller accounts in the reservation. */
HOT size_t batch_end(const event_batch *self)
{
    heap_writer *target = self->target;
    const size_t events = (size_t)(self->events - target->state.events);
    target->time = self->time;
    if (!events)
        return 0;
    stream *allocs = target->parts[PART_ALLOCS];
    allocs->open.count += self->row - allocs->rows;
    allocs->rows = self->row;
    target->state.events = self->events;
    heap_writer_set_live(target, self->live_bytes, YPROF_MAX(self->highest, self->live_bytes));
    if (target->buffered_frees > MAX_BUFFERED_FREES)
        heap_writer_save_frees(target);
    return events;
}

#endif
