#include "query/heap_chunk.h"

#include "trace/vectors.h"

void heap_chunk_move(heap_chunk *self, size_t index)
{
    self->index = index;
    self->decoded = 0;
    for (size_t column = 0; column < YPROF_COUNT(self->slots); column++)
        self->slots[column].cells = NULL;
}

void heap_chunk_release(heap_chunk *self)
{
    for (size_t column = 0; column < YPROF_COUNT(self->slots); column++)
        free(self->slots[column].buffer);
}

static yprof_cell *buffer_of(heap_chunk *self, size_t column)
{
    cursor_slot *slot = &self->slots[column];
    if (!slot->buffer)
        slot->buffer = new_cells(CHUNK_ROWS);
    return slot->buffer;
}

static const yprof_cell *stored_cells(heap_chunk *self, heap_column column, yprof_error *error)
{
    cursor_slot *slot = &self->slots[column];
    if (!slot->cells &&
        heap_read(self->heap, self->index, column, buffer_of(self, column), error)) {
        slot->cells = slot->buffer;
        self->decoded++;
    }
    return slot->cells;
}

/* ---- Reuse ---- */

static bool count_blocks(const trace *source, const stored_table *totals, int64_t *by_image,
                         yprof_error *error)
{
    yprof_cell *threads = new_cells(2 * (size_t)CHUNK_ROWS);
    yprof_cell *counts = threads + CHUNK_ROWS;
    bool ok = true;
    trace_lock(source);
    for (size_t chunk = 0; ok && chunk < chunk_count(totals->rows); chunk++) {
        ok = table_read(totals, chunk, COLUMN(totals_row, key), threads, error) &&
             table_read(totals, chunk, COLUMN(totals_row, count), counts, error);
        for (size_t i = 0; ok && i < chunk_rows(totals->rows, chunk); i++)
            if (threads[i] != YPROF_NIL)
                by_image[source->threads.items[threads[i]].image] += counts[i];
    }
    trace_unlock(source);
    free(threads);
    return ok;
}

static bool start_history(const heap_chunk *chunk, yprof_error *error)
{
    reuse_history *self = chunk->history;
    const size_t images = chunk->source->images.count;
    const stored_table *totals = chunk->heap->totals[TOTALS_BY_THREAD][TOTALS_ALL];
    free(self->blocks_left); /* what a failed attempt left */
    self->blocks_left = YPROF_NEW(int64_t, images);
    if (totals && !count_blocks(chunk->source, totals, self->blocks_left, error))
        return false;
    self->occupied = address_sets_new(images);
    return true;
}

void reuse_history_release(reuse_history *self)
{
    address_sets_free(self->occupied);
    free(self->blocks_left);
}

/* With one image, no row needs its thread. */
static bool decode_places(heap_chunk *self, yprof_error *error)
{
    return stored_cells(self, HEAP_ADDRESS, error) && stored_cells(self, HEAP_BYTES, error) &&
           (self->source->images.count == 1 || stored_cells(self, HEAP_THREAD, error));
}

/* Adds the history's next chunk to it, a run of one image's rows at a time. */
static void occupy(const heap_chunk *chunk, yprof_cell *reused)
{
    reuse_history *self = chunk->history;
    const trace_thread *known = chunk->source->threads.items;
    const yprof_cell *threads =
        chunk->source->images.count == 1 ? NULL : chunk->slots[HEAP_THREAD].cells;
    const size_t rows = chunk_rows(chunk->heap->rows, self->chunks++);
    for (size_t first = 0, end = 0; first < rows; first = end) {
        const uint32_t image = threads ? known[threads[first]].image : 0;
        for (end = threads ? first : rows; end < rows && known[threads[end]].image == image;)
            end++;
        address_sets_add(self->occupied, image, chunk->slots[HEAP_ADDRESS].cells + first,
                         chunk->slots[HEAP_BYTES].cells + first, end - first, reused + first);
        if (threads && (self->blocks_left[image] -= (int64_t)(end - first)) == 0)
            address_sets_clear(self->occupied, image);
    }
}

/* Adds the chunks that filters skipped. */
static bool catch_up(const heap_chunk *self, yprof_cell *spare, yprof_error *error)
{
    heap_chunk earlier = {self->source, self->heap, self->history};
    bool ok = true;
    while (ok && self->history->chunks < self->index) {
        heap_chunk_move(&earlier, self->history->chunks);
        ok = query_check_interrupt(error) && decode_places(&earlier, error);
        if (ok)
            occupy(&earlier, spare);
    }
    heap_chunk_release(&earlier);
    return ok;
}

static const yprof_cell *find_reused(heap_chunk *self, yprof_error *error)
{
    const yprof_heap_info *info = &self->heap->info;
    const size_t rows = chunk_rows(self->heap->rows, self->index);
    yprof_cell *reused = buffer_of(self, BLOCK_REUSED);
    if (info->sample || info->flags & (YPROF_HEAP_NO_SIZES | YPROF_HEAP_NO_ADDRESSES)) {
        fill_cells(reused, rows, YPROF_NIL);
        return reused;
    }
    cell_range carried;
    if (!decode_places(self, error) ||
        !heap_range(self->heap, self->index, HEAP_CARRIED, &carried, error) ||
        (carried.max > 0 && !stored_cells(self, HEAP_CARRIED, error)) ||
        (self->turns && !turns_wait(self->turns, REUSE_STAGE, self->index, error)) ||
        (!self->history->occupied && !start_history(self, error)) || !catch_up(self, reused, error))
        return NULL;
    occupy(self, reused);
    if (self->turns)
        turns_leave(self->turns, REUSE_STAGE, self->index);
    for (size_t i = 0; carried.max > 0 && i < rows; i++)
        reused[i] = self->slots[HEAP_CARRIED].cells[i] ? 0 : reused[i];
    return reused;
}

const yprof_cell *heap_chunk_cells(heap_chunk *self, size_t column, yprof_error *error)
{
    if (column != BLOCK_REUSED)
        return stored_cells(self, column, error);
    if (!self->slots[column].cells)
        self->slots[column].cells = find_reused(self, error);
    return self->slots[column].cells;
}
