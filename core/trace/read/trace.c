/* Opens a stored trace: loads all but the rows and strings of its tables and heaps. */
#include "trace/read/reader_state.h"

#include <inttypes.h>

#include "trace/read/upgrade.h"
#include "trace/table_roles.h"

static bool check_version(trace *self, store source, yprof_error *error)
{
    uint32_t *version = &self->format;
    if (!chunks_version(self->reader->chunks, version, error))
        return false;
    if (*version >= OLDEST_FORMAT && *version <= FORMAT_VERSION)
        return true;
    yprof_fail(error, "the store has format version %u, and this yprof reads up to %d", *version,
               FORMAT_VERSION);
    return source.name && yprof_blame(error, "%s", source.name);
}

/* A column of the root, to be freed; NULL after an error. */
static yprof_cell *read_root(const trace *self, size_t column, size_t *count, yprof_error *error)
{
    stored_column found;
    if (!find_column(self, (yprof_key){STREAM_ROOT, CHUNK_ROOT}, 0, column, &found, error))
        return NULL;
    yprof_cell *cells = YPROF_NEW(yprof_cell, found.rows);
    *count = found.rows;
    if (decode_column(self, &found, cells, error))
        return cells;
    free(cells);
    return NULL;
}

static bool has_stream(const trace *self, uint64_t fixed_stream)
{
    return fixed_stream < fixed_streams_in(self->format);
}

static bool load_root(trace *self, root_cells *root, yprof_error *error)
{
    struct trace_reader *reader = self->reader;
    size_t count = 0;
    yprof_cell *cells = read_root(self, ROOT_ROWS, &count, error);
    if (!cells)
        return false;
    if (count >= WIDTH(root_cells) + fixed_streams_in(self->format)) {
        memcpy(root, cells, sizeof *root);
        YPROF_EXTEND(&reader->stream_rows, cells + WIDTH(root_cells), count - WIDTH(root_cells));
    }
    free(cells);
    bool sound = reader->stream_rows.count > 0 && root->duration >= 0;
    YPROF_EACH (rows, &reader->stream_rows)
        sound &= below(*rows, MAX_ROWS);
    if (!sound)
        return damaged(self, error, "its root is malformed");
    return !has_stream(self, STREAM_JOURNAL) ||
           chunks_load_journal(reader->chunks, rows_in(self, STREAM_JOURNAL), error);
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
                                .stream = (uint64_t)row->stream,
                                .declared.table = row->table};
        if (tables_have_strings(self->format)) {
            table->strings = YPROF_NEW(string_loader, 1);
            table->strings->stream = table->stream + TABLE_STRINGS;
        }
        YPROF_PUSH(&self->tables, table);
    }
    YPROF_PUSH(&table->columns, {names_text(self->names, row->name), (yprof_type)row->type,
                                 (yprof_unit)row->unit, (uint32_t)row->flags});
    return below(row->type, YPROF_THREAD + 1) &&
           below(row->unit, YPROF_UNIT_BYTES_PER_SECOND + 1) &&
           table->columns.count <= MAX_COLUMNS && self->tables.count <= MAX_TABLES;
}

static bool take_role(void *context, const void *cells)
{
    trace *self = context;
    const role_row *row = cells;
    stored_table *table = (stored_table *)trace_table(self, names_text(self->names, row->table));
    if (table)
        table->declared = *row;
    return table && below(row->role, YPROF_TABLE_SPANS + 1) &&
           below(row->scope, YPROF_PER_THREAD + 1);
}

static bool load_roles(trace *self, yprof_error *error)
{
    return !has_stream(self, STREAM_ROLES) ||
           read_rows(self, STREAM_ROLES, WIDTH(role_row), take_role, self, error);
}

static void free_table(stored_table *table)
{
    if (table->strings)
        strings_release(table->strings);
    free(table->strings);
    YPROF_RELEASE(&table->columns);
    free(table);
}

/* Also drops the tables that count as not recorded. */
static void describe_tables(trace *self)
{
    size_t kept = 0;
    YPROF_EACH (each, &self->tables) {
        stored_table *table = *each;
        table->info = describe_table(self->names, &table->declared, table->columns.items,
                                     table->columns.count);
        if (table->rows == 0 && role_table_name(table->info.role)) {
            free_table(table);
        } else {
            self->tables.items[kept++] = table;
            YPROF_PUSH(&self->reader->table_names, table->name);
        }
    }
    self->tables.count = kept;
}

static bool read_heaps(const trace *self, heap_rows *heaps, yprof_error *error)
{
    size_t count = 0;
    yprof_cell *cells = read_root(self, ROOT_HEAPS, &count, error);
    if (!cells)
        return false;
    for (size_t at = 0; at + WIDTH(heap_row) <= count && cells[at]; at += WIDTH(heap_row))
        YPROF_EXTEND(heaps, cells + at, 1);
    free(cells);
    return true;
}

static bool load_heaps(trace *self, yprof_error *error)
{
    heap_rows rows = {0};
    bool ok = self->format == 1 ? read_format_1_heaps(self, &rows, error)
                                : read_heaps(self, &rows, error);
    YPROF_RESIZE(&self->heaps, rows.count);
    for (size_t i = 0; ok && i < rows.count; i++)
        ok = heap_reader_open(self, &self->heaps.items[i], &rows.items[i], error);
    YPROF_RELEASE(&rows);
    return ok;
}

static void put_default_heap_first(trace *self)
{
    YPROF_EACH (heap, &self->heaps) {
        if (heap->info.flags & YPROF_HEAP_DEFAULT) {
            const stored_heap chosen = *heap;
            memmove(self->heaps.items + 1, self->heaps.items,
                    (size_t)(heap - self->heaps.items) * sizeof *heap);
            self->heaps.items[0] = chosen;
            return;
        }
    }
}

/* An import, whose process has no pid, may be a window that begins long after time 0. */
static int64_t find_start(const trace *self)
{
    int64_t start = INT64_MAX;
    YPROF_EACH (image, &self->images)
        start = YPROF_MIN(start, image->pid == YPROF_NIL ? image->time : 0);
    return start <= self->info.duration ? start : 0;
}

static void complete_info(trace *self, const root_cells *root)
{
    struct trace_reader *reader = self->reader;
    YPROF_EACH (heap, &self->heaps)
        YPROF_PUSH(&reader->heap_infos, heap->info);
    self->start = find_start(self);
    self->finished = root->state & TRACE_FINISHED;
    if (root->state & TRACE_FULL)
        YPROF_PUSH(&reader->reasons, "recording stopped because the store was full");
    if (root->state & TRACE_LACKS_NAMES)
        YPROF_PUSH(&reader->reasons, "some names are missing because the store was full");
    if (root->state & TRACE_NAMING_CUT)
        YPROF_PUSH(
            &reader->reasons,
            "naming was interrupted, so some frames have no name; yprof symbolize finishes it");
    self->lacks_names = root->state & (TRACE_LACKS_NAMES | TRACE_NAMING_CUT);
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
        !load_roles(self, error) || !load_heaps(self, error))
        return false;
    upgrade_trace(self, self->format);
    describe_tables(self);
    put_default_heap_first(self);
    name_unnamed_threads(self);
    complete_info(self, &root);
    return true;
}

trace *trace_open(store source, yprof_error *error)
{
    chunk_reader *chunks = chunks_open(source, error);
    if (!chunks)
        return NULL;
    trace *self = YPROF_NEW(trace, 1);
    self->path = source.name;
    self->names = names_new();
    self->reader = YPROF_NEW(struct trace_reader, 1);
    *self->reader = (struct trace_reader){chunks, PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
    if (check_version(self, source, error) && load(self, error))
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
    YPROF_EACH (table, &self->tables)
        free_table(*table);
    YPROF_RELEASE(&self->heaps);
    YPROF_RELEASE(&self->tables);
    YPROF_RELEASE(&self->images);
    YPROF_RELEASE(&self->threads);
    names_free(self->names);

    struct trace_reader *reader = self->reader;
    chunks_close(reader->chunks);
    YPROF_RELEASE(&reader->stream_rows);
    YPROF_RELEASE(&reader->reasons);
    YPROF_RELEASE(&reader->table_names);
    YPROF_RELEASE(&reader->heap_infos);
    free(reader);
    free(self);
}

void trace_lock(const trace *self)
{
    if (self)
        pthread_mutex_lock(&self->reader->lock);
}

void trace_unlock(const trace *self)
{
    if (self)
        pthread_mutex_unlock(&self->reader->lock);
}

const stored_table *trace_table(const trace *self, const char *name)
{
    YPROF_EACH (table, &self->tables)
        if (strcmp((*table)->name, name) == 0)
            return *table;
    return NULL;
}

const stored_table *trace_table_in_role(const trace *self, yprof_table_role role)
{
    YPROF_EACH (table, &self->tables)
        if ((*table)->info.role == role)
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
