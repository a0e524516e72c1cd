#include "trace/write/recorder_state.h"

/* A cell compresses to less than this, and a commit adds less than the margin for pages. */
enum { BYTES_A_CELL = 1, COMMIT_MARGIN = 256 << 10 };

enum { LARGE_COMMIT = 4 << 20 };

stream *recorder_add_stream(recorder *self, size_t width)
{
    stream *added = YPROF_NEW(stream, 1);
    *added = (stream){.writer = self->writer, .id = self->streams.count, .open = {.width = width}};
    YPROF_PUSH(&self->streams, added);
    return added;
}

recorder *recorder_open(store target, const char *command, int64_t started)
{
    static const size_t widths[FIXED_STREAMS] = {
        [STREAM_STRINGS] = 1,
        [STREAM_LOCATIONS] = WIDTH(location_row),
        [STREAM_SYMBOLS] = WIDTH(symbol_row),
        [STREAM_NODES] = WIDTH(node_row),
        [STREAM_WRAPPERS] = WIDTH(text_row),
        [STREAM_IMAGES] = WIDTH(image_row),
        [STREAM_THREADS] = WIDTH(thread_row),
        [STREAM_REASONS] = WIDTH(text_row),
        [STREAM_COLUMNS] = WIDTH(column_row),
        [STREAM_HEAPS] = WIDTH(heap_row),
        [STREAM_ROLES] = WIDTH(role_row),
    };
    recorder *self = YPROF_NEW(recorder, 1);
    self->writer = writer_start(target);
    self->names = names_new();
    self->saved_strings = 1;
    self->root = (root_cells){.command = names_intern(self->names, command), .started = started};
    for (size_t id = 0; id < FIXED_STREAMS; id++)
        recorder_add_stream(self, widths[id]);
    /* The store opens from the moment that the program starts. */
    recorder_commit(self, 0, true);
    return self;
}

void recorder_close(recorder *self)
{
    if (!self)
        return;
    writer_stop(self->writer);
    YPROF_EACH (heap, &self->heaps)
        self->heap_calls->free(*heap);
    YPROF_EACH (table, &self->tables)
        declared_table_free(*table);
    YPROF_EACH (each, &self->streams) {
        free((*each)->open.cells);
        free(*each);
    }
    YPROF_RELEASE(&self->heaps);
    YPROF_RELEASE(&self->tables);
    YPROF_RELEASE(&self->streams);
    YPROF_RELEASE(&self->images);
    YPROF_RELEASE(&self->threads);
    YPROF_RELEASE(&self->sink_cells);
    yprof_map_release(&self->reasons);
    names_free(self->names);
    free(self);
}

yprof_names *recorder_names(recorder *self)
{
    return self->names;
}

void recorder_set_sinks(recorder *self, batch_fn *tables, batch_fn *heaps, void *context)
{
    self->table_sink = tables;
    self->heap_sink = heaps;
    self->sink_context = context;
}

void recorder_send(recorder *self, batch_fn *sink, yprof_batch batch, const yprof_cell *rows)
{
    if (!sink || batch.rows == 0)
        return;
    const yprof_cell *columns[batch.column_count];
    YPROF_RESIZE(&self->sink_cells, batch.rows * batch.column_count);
    for (size_t column = 0; column < batch.column_count; column++) {
        yprof_cell *cells = self->sink_cells.items + column * batch.rows;
        for (size_t row = 0; row < batch.rows; row++)
            cells[row] = rows[row * batch.column_count + column];
        columns[column] = cells;
    }
    batch.names = self->names;
    batch.cells = columns;
    sink(self->sink_context, &batch);
}

void recorder_incomplete(recorder *self, const char *reason, int64_t lost_events)
{
    const uint32_t text = names_intern(self->names, reason);
    uint64_t *known = yprof_map_slot(&self->reasons, text);
    if (!*known)
        STREAM_ADD(self->streams.items[STREAM_REASONS], text_row, text);
    *known = true;
    if (__builtin_add_overflow(self->root.lost_events, YPROF_MAX(lost_events, 0),
                               &self->root.lost_events))
        self->root.lost_events = INT64_MAX;
}

/* ---- Images and threads ---- */

static void save_image(recorder *self, const image_row *image)
{
    stream_add(self->streams.items[STREAM_IMAGES], image, WIDTH(image_row));
    self->root.duration = YPROF_MAX(self->root.duration, YPROF_MAX(image->time, image->end));
}

uint32_t recorder_begin_image(recorder *self, int64_t pid, int64_t parent, const char *command,
                              int64_t time)
{
    const uint32_t image = (uint32_t)self->images.count;
    YPROF_PUSH(&self->images, {.image = image,
                               .pid = pid,
                               .parent = parent,
                               .command = names_intern(self->names, command),
                               .time = YPROF_MAX(time, 0),
                               .end = YPROF_NIL,
                               .ending = IMAGE_RUNNING,
                               .status = YPROF_NIL});
    save_image(self, &YPROF_LAST(&self->images));
    return image;
}

void recorder_end_image(recorder *self, uint32_t image, int64_t time, image_ending ending,
                        int64_t status)
{
    if (image >= self->images.count)
        return;
    image_row *row = &self->images.items[image];
    if (row->ending == IMAGE_RUNNING) {
        row->end = YPROF_MAX(time, row->time);
        if (ending != IMAGE_RUNNING)
            YPROF_EACH (heap, &self->heaps)
                self->heap_calls->end_image(*heap, image, row->end);
    } else if (ending == IMAGE_RUNNING) {
        return;
    }
    row->ending = ending;
    row->status = status;
    save_image(self, row);
}

static void save_thread(recorder *self, const thread_row *thread)
{
    stream_add(self->streams.items[STREAM_THREADS], thread, WIDTH(thread_row));
}

uint32_t recorder_add_thread(recorder *self, uint32_t image, int64_t tid)
{
    const uint32_t thread = (uint32_t)self->threads.count;
    YPROF_PUSH(&self->threads, {.thread = thread, .image = image, .tid = tid});
    save_thread(self, &YPROF_LAST(&self->threads));
    return thread;
}

uint32_t recorder_thread_image(const recorder *self, uint32_t thread)
{
    return thread < self->threads.count ? (uint32_t)self->threads.items[thread].image : UINT32_MAX;
}

void recorder_name_thread(recorder *self, uint32_t thread, const char *name)
{
    const uint32_t text = names_intern(self->names, name);
    if (thread >= self->threads.count || self->threads.items[thread].name == text)
        return;
    self->threads.items[thread].name = text;
    save_thread(self, &self->threads.items[thread]);
}

/* ---- Commits ---- */

static bool has_space(recorder *self, writer_status status, bool with_totals)
{
    uint64_t cells = status.queued_cells;
    YPROF_EACH (each, &self->streams)
        cells += (*each)->changed ? (*each)->open.count * (*each)->open.width : 0;
    YPROF_EACH (heap, &self->heaps)
        cells += self->heap_calls->held_cells(*heap, with_totals);
    const uint64_t unsaved_nodes =
        self->names->nodes.count - self->streams.items[STREAM_NODES]->rows;
    return status.space > (cells + unsaved_nodes * WIDTH(node_row)) * BYTES_A_CELL + COMMIT_MARGIN;
}

/* Whether all that is held still fits. The queue is a rough guess, so it is emptied if in doubt. */
static bool fits(recorder *self, bool with_totals)
{
    if (has_space(self, writer_check(self->writer), with_totals))
        return true;
    writer_wait(self->writer);
    return has_space(self, writer_check(self->writer), with_totals);
}

recorder_state recorder_check(recorder *self)
{
    if (!self->full && !fits(self, false)) {
        self->full = true;
        recorder_incomplete(self, "recording stopped because the store was full", 0);
    }
    if (writer_check(self->writer).failure)
        return RECORDER_FAILED;
    return self->full ? RECORDER_FULL : RECORDER_OK;
}

bool recorder_commit_due(recorder *self)
{
    return writer_check(self->writer).uncommitted > LARGE_COMMIT;
}

static void commit(recorder *self, int64_t time, bool with_totals)
{
    self->root.duration = YPROF_MAX(self->root.duration, time);
    YPROF_EACH (heap, &self->heaps) {
        const int64_t latest = self->heap_calls->save(*heap, with_totals);
        self->root.duration = YPROF_MAX(self->root.duration, latest);
    }
    recorder_save_names(self);

    row_buffer root = {.width = 1};
    for (size_t cell = 0; cell < WIDTH(root_cells); cell++)
        rows_add(&root, (const yprof_cell *)&self->root + cell, 1);
    YPROF_EACH (each, &self->streams) {
        stream_flush(*each);
        rows_add(&root, &(*each)->rows, 1);
    }
    writer_put(self->writer, (yprof_key){STREAM_ROOT, CHUNK_ROOT}, root);
    writer_commit(self->writer);
}

void recorder_commit(recorder *self, int64_t time, bool wait)
{
    commit(self, time, false);
    if (wait)
        writer_wait(self->writer);
}

bool recorder_finish(recorder *self, int64_t time, yprof_error *error)
{
    self->root.finished = true;
    commit(self, time, fits(self, true));
    writer_wait(self->writer);
    const yprof_error *failure = writer_check(self->writer).failure;
    if (failure)
        *error = *failure;
    return !failure;
}
