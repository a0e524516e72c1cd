/* Commits: saves what the recorder holds, and the root that describes it. */
#include "trace/write/recorder_state.h"

enum { LARGE_COMMIT = 4 << 20 };

/* How often a trace in which nothing happens is committed, only to update its duration. */
#define IDLE_PERIOD INT64_C(10000000000)

static row_buffer make_root(recorder *self)
{
    const size_t first = WIDTH(root_cells);
    const size_t rows = first + self->listed_streams;
    const row_buffer root = {YPROF_NEW(yprof_cell, rows * ROOT_COLUMNS), ROOT_COLUMNS, rows, rows};

    yprof_cell *counts = rows_column(&root, ROOT_ROWS);
    memcpy(counts, &self->root, sizeof self->root);
    for (size_t id = 0; id < self->listed_streams; id++)
        counts[first + id] = (yprof_cell)self->streams.items[id]->rows;
    counts[first + STREAM_JOURNAL] = (yprof_cell)self->journal.chunks;

    yprof_cell *heaps = rows_column(&root, ROOT_HEAPS);
    YPROF_EACH (state, &self->heap_rows) {
        heap_row row = **state;
        row.name = recorder_text(self, (uint32_t)row.name);
        memcpy(heaps, &row, sizeof row);
        heaps += WIDTH(heap_row);
    }
    return root;
}

uint64_t recorder_totals_cost(const recorder *self)
{
    uint64_t cost = 0;
    YPROF_EACH (heap, &self->heaps)
        cost += self->heap_calls->totals_cost(*heap);
    return cost;
}

void recorder_commit_rows(recorder *self, bool last)
{
    space_reset(self);
    YPROF_EACH (heap, &self->heaps) {
        const int64_t latest = self->heap_calls->save(*heap);
        self->root.duration = YPROF_MAX(self->root.duration, latest);
    }
    if (last && recorder_afford(self, recorder_totals_cost(self)))
        YPROF_EACH (heap, &self->heaps)
            self->heap_calls->save_totals(*heap);
    journal_save_streams(self, last);
    writer_put(self->writer, (yprof_key){STREAM_ROOT, CHUNK_ROOT}, make_root(self));
    writer_commit(self->writer);
    space_reset(self);
    self->space.unsaved = false;
    self->committed = self->root;
}

recorder_state recorder_check(recorder *self)
{
    if (writer_check(self->writer).failure)
        return RECORDER_FAILED;
    return recorder_is_full(self) ? RECORDER_FULL : RECORDER_OK;
}

bool recorder_commit_due(recorder *self)
{
    return writer_check(self->writer).uncommitted > LARGE_COMMIT;
}

void recorder_commit(recorder *self, int64_t time, bool wait)
{
    self->root.duration = YPROF_MAX(self->root.duration, time);
    recorder_save_names(self);
    if (self->space.unsaved || recorder_afford(self, 0))
        recorder_commit_rows(self, false);
    if (wait)
        writer_wait(self->writer);
}

void recorder_commit_changes(recorder *self, int64_t time)
{
    recorder_save_names(self);
    if (self->space.unsaved || self->root.lost_events != self->committed.lost_events ||
        time - self->committed.duration >= IDLE_PERIOD)
        recorder_commit(self, time, false);
}

bool recorder_finish(recorder *self, int64_t time, yprof_error *error)
{
    self->root.duration = YPROF_MAX(self->root.duration, time);
    recorder_save_names(self);
    /* Rows that are still held count at their worst, which may leave no space for the totals. */
    if (self->space.unsaved && !recorder_afford(self, recorder_totals_cost(self)))
        recorder_commit_rows(self, false);
    self->root.state |= TRACE_FINISHED;
    recorder_commit_rows(self, true);
    writer_wait(self->writer);
    const yprof_error *failure = writer_check(self->writer).failure;
    if (failure)
        *error = *failure;
    return !failure;
}
