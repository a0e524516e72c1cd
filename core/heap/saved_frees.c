/* Stores the frees that a heap has buffered. Many of one chunk of allocations make a run. A few of
 * each, as in a large heap that changes slowly, would make tiny runs; they go to the log together,
 * and become runs once the log is long. */
#include "heap/heap_writer.h"

enum {
    /* With this many buffered, shorter runs are allowed: the log would fill up too fast. */
    MANY_FREES = 1 << 16,
    /* The writer and each reader keep the log in memory. Its limit is a share of the live blocks,
     * so that the runs made from it are long however many chunks they are spread over. */
    LIVE_BLOCKS_A_LOGGED_FREE = 6,
    LEAST_LOG_LIMIT = 1 << 18,
    GREATEST_LOG_LIMIT = 1 << 23,
};

static void put_run(heap_writer *self, size_t alloc_chunk, row_buffer frees)
{
    stream *runs = self->parts[PART_RUNS];
    const run_row row = {(yprof_cell)alloc_chunk, (yprof_cell)frees.count,
                         rows_column(&frees, COLUMN(free_row, event))[frees.count - 1],
                         rows_column(&frees, COLUMN(free_row, time))[frees.count - 1]};
    writer_put(self->owner->writer, (yprof_key){self->parts[PART_FREES]->id, runs->rows}, frees);
    stream_add(runs, &row, WIDTH(run_row));
}

void heap_writer_flush_run(heap_writer *self, size_t alloc_chunk)
{
    row_buffer *buffered = &self->runs.items[alloc_chunk].frees;
    put_run(self, alloc_chunk, *buffered);
    self->buffered_frees -= buffered->count;
    *buffered = (row_buffer){.width = WIDTH(free_row)};
}

void heap_writer_add_run(heap_writer *self)
{
    /* Most blocks are freed within two chunks, so flush those frees now; later ones go into a new
     * run. */
    const size_t chunks = self->runs.count;
    if (chunks > 1 && self->runs.items[chunks - 2].frees.count > LONG_RUN)
        heap_writer_flush_run(self, chunks - 2);
    /* If many blocks of the last chunk were freed early, expect the same of the next, and give it a
     * full-size buffer. */
    const bool short_lived = chunks > 0 && self->runs.items[chunks - 1].free_count > LONG_RUN;
    YPROF_PUSH(&self->runs, {short_lived ? writer_buffer(self->owner->writer, WIDTH(free_row))
                                         : (row_buffer){.width = WIDTH(free_row)}});
}

/* One bit for each of 64 events, and how many bits the words before it have set. */
typedef struct event_word {
    uint64_t bits;
    size_t before;
} event_word;

/* Moves the buffered frees, none of them before `first_chunk`, to the end of `logged`. They go in
 * order of events, in which they compress best. Events are distinct, so a free's position is the
 * number of buffered events before it. */
static void gather_buffered(heap_writer *self, size_t first_chunk)
{
    const int64_t base = self->saved_events;
    const size_t word_count = (size_t)(self->state.events - base) / 64 + 1;
    event_word *words = YPROF_NEW(event_word, word_count);
    for (size_t chunk = first_chunk; chunk < self->runs.count; chunk++) {
        const row_buffer *frees = &self->runs.items[chunk].frees;
        for (size_t i = 0; i < frees->count; i++) {
            const uint64_t bit = (uint64_t)(rows_column(frees, COLUMN(free_row, event))[i] - base);
            words[bit / 64].bits |= UINT64_C(1) << bit % 64;
        }
    }
    size_t position = self->logged.count;
    for (size_t word = 0; word < word_count; word++) {
        words[word].before = position;
        position += (size_t)__builtin_popcountll(words[word].bits);
    }
    YPROF_RESIZE(&self->logged, position);
    for (size_t chunk = first_chunk; chunk < self->runs.count; chunk++) {
        row_buffer *frees = &self->runs.items[chunk].frees;
        for (size_t i = 0; i < frees->count; i++) {
            const free_row row = {(yprof_cell)(chunk * CHUNK_ROWS) +
                                      rows_column(frees, COLUMN(free_row, row))[i],
                                  rows_column(frees, COLUMN(free_row, event))[i],
                                  rows_column(frees, COLUMN(free_row, time))[i]};
            const uint64_t bit = (uint64_t)(row.event - base);
            const uint64_t earlier = words[bit / 64].bits & ((UINT64_C(1) << bit % 64) - 1);
            self->logged.items[words[bit / 64].before + (size_t)__builtin_popcountll(earlier)] =
                row;
        }
        free(frees->cells);
        *frees = (row_buffer){.width = WIDTH(free_row)};
    }
    free(words);
}

static size_t log_limit(const heap_writer *self)
{
    const int64_t live = 2 * (int64_t)self->parts[PART_ALLOCS]->rows - self->state.events;
    const int64_t share = live / LIVE_BLOCKS_A_LOGGED_FREE;
    return (size_t)YPROF_MIN(YPROF_MAX(share, LEAST_LOG_LIMIT), GREATEST_LOG_LIMIT);
}

/* Stores the oldest frees of the log as one run for each chunk of allocations, if there is space.
 * No free may be buffered. */
static void merge_log(heap_writer *self, size_t count)
{
    free_row *logged = self->logged.items;
    uint32_t *counts = YPROF_NEW(uint32_t, self->runs.count);
    uint64_t cost = count * ROW_COST(free_row);
    for (const free_row *row = logged; row < logged + count; row++)
        if (counts[row->row / CHUNK_ROWS]++ == 0)
            cost += RUN_COST;
    const bool fits = recorder_afford(self->owner, cost);
    for (size_t chunk = 0; fits && chunk < self->runs.count; chunk++)
        if (counts[chunk] > 0)
            rows_reshape(&self->runs.items[chunk].frees, WIDTH(free_row), counts[chunk]);
    free(counts);
    if (!fits)
        return;

    for (const free_row *row = logged; row < logged + count; row++)
        rows_add(&self->runs.items[row->row / CHUNK_ROWS].frees,
                 &(free_row){row->row % CHUNK_ROWS, row->event, row->time}, WIDTH(free_row));
    self->buffered_frees = count;
    for (size_t chunk = 0; chunk < self->runs.count; chunk++)
        if (self->runs.items[chunk].frees.count > 0)
            heap_writer_flush_run(self, chunk);
    self->logged.count -= count;
    memmove(logged, logged + count, self->logged.count * sizeof *logged);
    self->state.first_logged += (yprof_cell)count;
    stream_remove_before(self->parts[PART_FREE_LOG], (uint64_t)self->state.first_logged);
}

void heap_writer_save_frees(heap_writer *self)
{
    const size_t shortest = self->buffered_frees >= MANY_FREES ? SHORTEST_RUN : LONG_RUN;
    size_t chunk = self->runs.count;
    for (size_t unseen = self->buffered_frees; unseen > 0;) {
        const size_t count = self->runs.items[--chunk].frees.count;
        unseen -= count;
        if (count >= shortest)
            heap_writer_flush_run(self, chunk);
    }
    if (self->buffered_frees > 0) {
        const size_t first = self->logged.count;
        gather_buffered(self, chunk);
        for (size_t i = first; i < self->logged.count; i++, self->buffered_frees--)
            stream_add(self->parts[PART_FREE_LOG], &self->logged.items[i], WIDTH(free_row));
        /* The file holds merged frees twice until their space is used again, so some wait. */
        const size_t limit = log_limit(self);
        if (self->logged.count >= limit)
            merge_log(self, self->logged.count - limit / 3);
    }
    self->saved_events = self->state.events;
}
