/* Opens a stored trace: checks it, and loads all but the rows of its tables and heaps. */
#include "trace/read/reader_state.h"

#include <inttypes.h>

/* No store is long enough to hold more. */
#define MOST_ROWS (INT64_C(1) << 46)

static bool verify_chunk(void *context, const yprof_chunk *chunk, yprof_error *error)
{
    ++*(uint64_t *)context;
    return codec_verify(chunk) || damaged(error, "a chunk fails its checksum");
}

static bool check_version(const struct trace_reader *reader, yprof_error *error)
{
    yprof_chunk chunk = {.key = {STREAM_ROOT, CHUNK_VERSION}};
    uint32_t version = 0;
    if (!reader->source.calls->get(reader->snapshot, &chunk, error))
        return yprof_fail(error, "it holds no yprof trace");
    if (!codec_verify(&chunk) || !codec_version(&chunk, &version))
        return damaged(error, "its version fails its checksum");
    if (version != FORMAT_VERSION)
        return yprof_fail(error, "the store has format version %u, and this yprof reads up to %d",
                          version, FORMAT_VERSION);
    return true;
}

static bool load_root(trace *self, root_cells *root, yprof_error *error)
{
    struct trace_reader *reader = self->reader;
    const store source = reader->source;
    uint64_t chunks = source.own ? UINT64_MAX : 0;
    packed_column packed;
    if (!check_version(reader, error) ||
        !(source.own || source.calls->list(reader->snapshot, verify_chunk, &chunks, error)) ||
        !find_column(self, (yprof_key){STREAM_ROOT, CHUNK_ROOT}, 0, 0, &packed, error))
        return false;
    __auto_type rows = &reader->stream_rows;
    YPROF_RESIZE(rows, packed.rows);
    if (!decode_column(self, &packed, rows->items, error))
        return false;
    if (rows->count < WIDTH(root_cells) + FIXED_STREAMS)
        return damaged(error, "its root is short");
    memcpy(root, rows->items, sizeof *root);
    rows->count -= WIDTH(root_cells);
    memmove(rows->items, rows->items + WIDTH(root_cells), rows->count * sizeof *rows->items);
    YPROF_EACH (count, rows)
        if (!below(*count, MOST_ROWS) || chunk_count((uint64_t)*count) > chunks)
            return damaged(error, "chunks are missing");
    return root->duration >= 0 || damaged(error, "its duration is negative");
}

static bool is_string(const trace *self, yprof_cell cell)
{
    return below(cell, self->names->strings.entries.count);
}

static bool take_image(void *context, const void *cells)
{
    trace *self = context;
    const image_row *row = cells;
    const int64_t end = row->end == YPROF_NIL ? self->info.duration : row->end;
    if (!below(row->image, self->images.count + 1) || !is_string(self, row->command) ||
        !below(row->ending, IMAGE_VANISHED + 1) || row->time < 0 || end < row->time)
        return false;
    YPROF_RESIZE(&self->images, YPROF_MAX(self->images.count, (size_t)row->image + 1));
    self->images.items[row->image] = (trace_image){row->pid,
                                                   row->parent,
                                                   row->status,
                                                   row->time,
                                                   end,
                                                   (uint32_t)row->command,
                                                   (image_ending)row->ending};
    return true;
}

static bool take_thread(void *context, const void *cells)
{
    trace *self = context;
    const thread_row *row = cells;
    if (!below(row->thread, self->threads.count + 1) || !below(row->image, self->images.count) ||
        !is_string(self, row->name))
        return false;
    YPROF_RESIZE(&self->threads, YPROF_MAX(self->threads.count, (size_t)row->thread + 1));
    self->threads.items[row->thread] =
        (trace_thread){row->tid, (uint32_t)row->image, (uint32_t)row->name};
    return true;
}

static void name_unnamed_threads(trace *self)
{
    YPROF_EACH (thread, &self->threads) {
        char name[32] = "main";
        if (thread->tid != self->images.items[thread->image].pid && thread->tid != YPROF_NIL)
            snprintf(name, sizeof name, "thread %" PRId64, thread->tid);
        if (!thread->name)
            thread->name = names_intern(self->names, name);
    }
}

static bool take_reason(void *context, const void *cells)
{
    trace *self = context;
    YPROF_PUSH(&self->reader->reasons, names_text(self->names, ((const text_row *)cells)->text));
    return true;
}

static bool take_column(void *context, const void *cells)
{
    trace *self = context;
    const column_row *row = cells;
    const char *name = names_text(self->names, row->table);
    stored_table *table = (stored_table *)trace_table(self, name);
    if (!table) {
        table = YPROF_NEW(stored_table, 1);
        *table = (stored_table){.owner = self,
                                .name = name,
                                .rows = rows_in(self, (uint64_t)row->stream),
                                .stream = (uint64_t)row->stream};
        YPROF_PUSH(&self->tables, table);
        YPROF_PUSH(&self->reader->table_names, name);
    }
    YPROF_PUSH(&table->columns, {names_text(self->names, row->name), (yprof_type)row->type,
                                 (yprof_unit)row->unit, (uint32_t)row->flags});
    return below(row->type, YPROF_THREAD + 1) &&
           below(row->unit, YPROF_UNIT_BYTES_PER_SECOND + 1) &&
           table->columns.count <= MAX_COLUMNS && self->tables.count <= MAX_TABLES;
}

typedef YPROF_ARRAY(heap_row) heap_rows;

static bool take_heap(void *context, const void *cells)
{
    heap_rows *heaps = context;
    const heap_row *row = cells;
    YPROF_EACH (known, heaps) {
        if (known->stream == row->stream) {
            *known = *row;
            return true;
        }
    }
    YPROF_PUSH(heaps, *row);
    return heaps->count <= MAX_HEAPS;
}

static bool load_heaps(trace *self, yprof_error *error)
{
    heap_rows rows = {0};
    bool ok = read_rows(self, STREAM_HEAPS, WIDTH(heap_row), take_heap, &rows, error);
    YPROF_EACH (row, &rows) {
        if (strcmp(names_text(self->names, row->name), "malloc") == 0) {
            const heap_row first = *row;
            memmove(rows.items + 1, rows.items, (size_t)(row - rows.items) * sizeof *row);
            rows.items[0] = first;
        }
    }
    YPROF_RESIZE(&self->heaps, rows.count);
    for (size_t i = 0; ok && i < rows.count; i++) {
        ok = heap_reader_open(self, &self->heaps.items[i], &rows.items[i], error);
        YPROF_PUSH(&self->reader->heap_infos, self->heaps.items[i].info);
    }
    YPROF_RELEASE(&rows);
    return ok;
}

static void complete_info(trace *self, const root_cells *root)
{
    struct trace_reader *reader = self->reader;
    self->finished = root->finished;
    if (!self->finished)
        YPROF_PUSH(&reader->reasons, "recording is still running, or was cut off");
    self->info.complete = reader->reasons.count == 0;
    YPROF_PUSH(&reader->reasons, NULL);
    YPROF_PUSH(&reader->table_names, NULL);
    self->info.command = names_text(self->names, root->command);
    self->info.started = root->started;
    self->info.lost_events = root->lost_events;
    self->info.reasons = reader->reasons.items;
    self->info.tables = reader->table_names.items;
    self->info.heaps = reader->heap_infos.items;
    self->info.heap_count = reader->heap_infos.count;
}

static bool load(trace *self, yprof_error *error)
{
    root_cells root = {0};
    if (!load_root(self, &root, error))
        return false;
    self->info.duration = root.duration;
    if (!load_names(self, error) ||
        !read_rows(self, STREAM_IMAGES, WIDTH(image_row), take_image, self, error) ||
        !read_rows(self, STREAM_THREADS, WIDTH(thread_row), take_thread, self, error) ||
        !read_rows(self, STREAM_REASONS, WIDTH(text_row), take_reason, self, error) ||
        !read_rows(self, STREAM_COLUMNS, WIDTH(column_row), take_column, self, error) ||
        !load_heaps(self, error))
        return false;
    name_unnamed_threads(self);
    complete_info(self, &root);
    return true;
}

trace *trace_open(store source, yprof_error *error)
{
    void *snapshot = source.calls->snapshot(source.self, error);
    if (!snapshot)
        return NULL;
    trace *self = YPROF_NEW(trace, 1);
    self->names = names_new();
    self->reader = YPROF_NEW(struct trace_reader, 1);
    *self->reader = (struct trace_reader){source, snapshot, codec_new()};
    if (load(self, error))
        return self;
    trace_close(self);
    return NULL;
}

void trace_close(trace *self)
{
    if (!self)
        return;
    YPROF_EACH (heap, &self->heaps)
        heap_reader_close(heap);
    YPROF_EACH (table, &self->tables) {
        YPROF_RELEASE(&(*table)->columns);
        free(*table);
    }
    YPROF_RELEASE(&self->heaps);
    YPROF_RELEASE(&self->tables);
    YPROF_RELEASE(&self->images);
    YPROF_RELEASE(&self->threads);
    names_free(self->names);

    struct trace_reader *reader = self->reader;
    reader->source.calls->release(reader->snapshot);
    codec_free(reader->codec);
    YPROF_RELEASE(&reader->stream_rows);
    YPROF_RELEASE(&reader->reasons);
    YPROF_RELEASE(&reader->table_names);
    YPROF_RELEASE(&reader->heap_infos);
    free(reader);
    free(self);
}

const stored_table *trace_table(const trace *self, const char *name)
{
    YPROF_EACH (table, &self->tables)
        if (strcmp((*table)->name, name) == 0)
            return *table;
    return NULL;
}

const stored_heap *trace_heap(const trace *self, const char *name)
{
    YPROF_EACH (heap, &self->heaps)
        if (strcmp(heap->info.name, name) == 0)
            return heap;
    return NULL;
}
