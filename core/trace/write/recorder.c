#include "trace/write/recorder_state.h"

stream *recorder_add_stream(recorder *self, size_t width)
{
    stream *added = YPROF_NEW(stream, 1);
    *added = (stream){.owner = self, .id = self->streams.count, .open = {.width = width}};
    YPROF_PUSH(&self->streams, added);
    if (!recorder_is_full(self))
        self->listed_streams = self->streams.count;
    return added;
}

bool recorder_add_row(recorder *self, stream *target, const void *row)
{
    if (!recorder_reserve(self, target->open.width * CELL_COST))
        return false;
    stream_add(target, row, target->open.width);
    return true;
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
        [STREAM_ROLES] = WIDTH(role_row),
    };
    recorder *self = YPROF_NEW(recorder, 1);
    self->writer = writer_start(target);
    self->names = names_new();
    self->names_lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    self->journal.removable = target.calls->remove != NULL;
    self->root.started = started;
    for (size_t id = 0; id < FIXED_STREAMS; id++)
        recorder_add_stream(self, widths[id]);
    self->strings.words = self->streams.items[STREAM_STRINGS];
    space_open(self);
    self->root.command = recorder_text(self, names_intern(self->names, command));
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
    YPROF_RELEASE(&self->heap_rows);
    yprof_map_release(&self->strings.stored_ids);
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

void recorder_set_encoders(recorder *self, size_t threads)
{
    writer_set_threads(self->writer, threads);
}

void recorder_lock_names(recorder *self)
{
    pthread_mutex_lock(&self->names_lock);
}

void recorder_unlock_names(recorder *self)
{
    pthread_mutex_unlock(&self->names_lock);
}

bool recorder_has_heap_sink(const recorder *self)
{
    return self->heap_sink;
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
    if (!*known) {
        space_begin_names(self);
        const text_row row = {recorder_text(self, text)};
        if (row.text != YPROF_NIL)
            recorder_add_row(self, self->streams.items[STREAM_REASONS], &row);
        space_end_names(self);
    }
    *known = true;
    if (__builtin_add_overflow(self->root.lost_events, YPROF_MAX(lost_events, 0),
                               &self->root.lost_events))
        self->root.lost_events = INT64_MAX;
}

void recorder_cut_naming(recorder *self)
{
    self->root.state |= TRACE_NAMING_CUT;
}

/* ---- Images and threads ---- */

/* Reserves the image's row, with this much more. */
static bool reserve_image(recorder *self, const image_row *image, uint64_t more_bytes)
{
    recorder_text(self, (uint32_t)image->command);
    return recorder_reserve(self, ROW_COST(image_row) + more_bytes);
}

static void save_image(recorder *self, image_row image)
{
    image.command = recorder_text(self, (uint32_t)image.command);
    stream_add(self->streams.items[STREAM_IMAGES], &image, WIDTH(image_row));
    self->root.duration = YPROF_MAX(self->root.duration, YPROF_MAX(image.time, image.end));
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
    if (reserve_image(self, &YPROF_LAST(&self->images), 0))
        save_image(self, YPROF_LAST(&self->images));
    return image;
}

void recorder_end_image(recorder *self, uint32_t image, int64_t time, image_ending ending,
                        int64_t status)
{
    if (image >= self->images.count)
        return;
    image_row *row = &self->images.items[image];
    /* A full store may lack some of its frees, so there it stays running, and leaks nothing. */
    const bool fits = reserve_image(self, row, self->heaps.count * HEAP_END_COST);
    if (row->ending == IMAGE_RUNNING) {
        row->end = YPROF_MAX(time, row->time);
        row->ending = ending; /* heaps look at it */
        if (ending != IMAGE_RUNNING && fits)
            YPROF_EACH (heap, &self->heaps)
                self->heap_calls->end_image(*heap, image, row->end);
    } else if (ending == IMAGE_RUNNING) {
        return;
    }
    row->ending = ending;
    row->status = status;
    if (fits)
        save_image(self, *row);
}

static void save_thread(recorder *self, const thread_row *thread)
{
    thread_row row = *thread;
    row.name = recorder_text(self, (uint32_t)row.name);
    recorder_add_row(self, self->streams.items[STREAM_THREADS], &row);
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
