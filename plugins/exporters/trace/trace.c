/* The Trace Event format, which Perfetto and speedscope open. Each row is one event. */
#include <ctype.h>
#include <yprof/support/export.h>

#include "events.h"

enum { HEAP_STEPS = 2000 };

/* The columns that say what and where an event is. */
typedef enum field {
    TIME,
    LABEL,
    VALUE,
    DURATION,
    GPU_TIME,
    PID,
    TID,
    INDEX,
    ORIGIN,
    THREAD,
    SITE,
    COMMAND,
    FIELDS
} field;

#define NO_COLUMN SIZE_MAX

/* Neighbouring rows repeat many of their cells, so each argument keeps its latest text. */
typedef struct argument {
    size_t column;
    yprof_cell cell;
    yprof_buffer text; /* the key, then the cell */
    size_t key_length;
    bool shown;    /* neither nil nor false */
    bool constant; /* in this batch, so `cell` is that of every row */
} argument;

typedef struct trace_writer {
    const yprof_export *options;
    event_writer events;
    int64_t first_pid; /* for rows that name no process */
    yprof_buffer name; /* of an event or a track, while it is put together */

    /* Of the table being written: */
    const yprof_table_info *table;
    const char *field_names[FIELDS];
    size_t fields[FIELDS];
    YPROF_ARRAY(argument) arguments;
    yprof_buffer category;
} trace_writer;

typedef void row_fn(trace_writer *self, const yprof_rows *row);

static yprof_cell cell_of(const trace_writer *self, const yprof_rows *row, field which)
{
    return self->fields[which] == NO_COLUMN ? YPROF_NIL : yprof_rows_at(row, self->fields[which]);
}

static bool has_type(const trace_writer *self, const yprof_rows *row, field which, yprof_type type)
{
    return self->fields[which] != NO_COLUMN &&
           row->batch->columns[self->fields[which]].type == type;
}

static const char *text_of(const trace_writer *self, const yprof_rows *row, field which)
{
    return has_type(self, row, which, YPROF_STRING)
               ? row->host->text(row->batch->names, cell_of(self, row, which))
               : "";
}

static int64_t pid_of(const trace_writer *self, const yprof_rows *row)
{
    const yprof_cell pid = cell_of(self, row, PID);
    return pid == YPROF_NIL ? self->first_pid : pid;
}

static int64_t tid_of(const trace_writer *self, const yprof_rows *row)
{
    const yprof_cell tid = cell_of(self, row, TID);
    return tid == YPROF_NIL ? pid_of(self, row) : tid;
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static bool is_declared(const yprof_table_info *table, const char *column)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].name, column) == 0)
            return true;
    return false;
}

/* Columns that the event or its track already shows are not arguments. speedscope tells slices
 * apart by their arguments, so a span's own numbers would keep it from adding up those of one name.
 */
static bool is_argument(const trace_writer *self, const yprof_column *column)
{
    const char *const implied[] = {self->field_names[TIME],
                                   self->field_names[LABEL],
                                   "thread",
                                   "tid",
                                   "pid",
                                   "process",
                                   "image"};
    static const char *const enclosing[] = {"frame", "span", "span_id"};
    static const char *const numbering[] = {"id", "parent"};
    const yprof_table_role role = self->table->role;
    if (column->type == YPROF_STACK || is_among(column->name, implied, YPROF_COUNT(implied)))
        return false;
    if (strcmp(column->name, "duration") == 0)
        return role == YPROF_TABLE_INSTANTS;
    if (is_among(column->name, enclosing, YPROF_COUNT(enclosing)))
        return is_declared(self->table, column->name);
    return role != YPROF_TABLE_SPANS || !is_among(column->name, numbering, YPROF_COUNT(numbering));
}

static const char *name_or_empty(const yprof_column *column)
{
    return column ? column->name : "";
}

static void name_fields(trace_writer *self, const char *time, const char *label, const char *value)
{
    const char *const names[FIELDS] = {time,  label,   value,    "duration", "gpu_time", "pid",
                                       "tid", "index", "origin", "thread",   "site",     "command"};
    memcpy(self->field_names, names, sizeof names);
}

static void find_fields(trace_writer *self, const yprof_rows *rows)
{
    for (field each = 0; each < FIELDS; each++) {
        const yprof_column *column = yprof_rows_column(rows, self->field_names[each]);
        self->fields[each] = column ? (size_t)(column - rows->batch->columns) : NO_COLUMN;
    }
}

static void find_arguments(trace_writer *self, const yprof_batch *batch)
{
    for (size_t column = 0; column < batch->column_count; column++) {
        if (!is_argument(self, &batch->columns[column]))
            continue;
        argument added = {column, YPROF_NIL};
        yprof_json_append_text(&added.text, batch->columns[column].name);
        APPEND_LITERAL(&added.text, ": ");
        added.key_length = added.text.count;
        YPROF_PUSH(&self->arguments, added);
    }
}

static void release_arguments(trace_writer *self)
{
    YPROF_EACH (each, &self->arguments)
        YPROF_RELEASE(&each->text);
    YPROF_RELEASE(&self->arguments);
}

/* Only the columns that events show: others, such as the span around a row, can be costly. */
static yprof_rows open_table(trace_writer *self, yprof_error *error)
{
    const yprof_host *host = self->options->host;
    yprof_selection selection = {.table = self->table->name, .process = self->options->process};
    yprof_rows all = yprof_rows_select(host, selection, error);
    if (all.failed)
        return all;
    YPROF_ARRAY(const char *) names = {0};
    for (size_t i = 0; i < all.batch->column_count; i++) {
        const yprof_column *column = &all.batch->columns[i];
        if (is_argument(self, column) || is_among(column->name, self->field_names, FIELDS))
            YPROF_PUSH(&names, column->name);
    }
    YPROF_PUSH(&names, NULL);
    selection.columns = names.items;
    const yprof_rows rows = yprof_rows_select(host, selection, error);
    yprof_rows_close(&all);
    YPROF_RELEASE(&names);
    return rows;
}

static void update_argument(argument *self, const yprof_rows *row)
{
    const yprof_cell cell = yprof_rows_at(row, self->column);
    if (cell == self->cell)
        return;
    self->cell = cell;
    self->shown =
        cell != YPROF_NIL && (cell || row->batch->columns[self->column].type != YPROF_BOOL);
    self->text.count = self->key_length;
    yprof_json_append_cell(&self->text, row, self->column);
}

/* Reading twenty columns side by side misses the cache, and most of a frame's never change. */
static void find_constants(trace_writer *self, const yprof_rows *first)
{
    YPROF_EACH (each, &self->arguments) {
        const yprof_cell *cells = first->batch->cells[each->column];
        each->constant = memcmp(cells, cells + 1, (first->batch->rows - 1) * sizeof *cells) == 0;
        update_argument(each, first);
    }
}

static void write_arguments(trace_writer *self, const yprof_rows *row)
{
    yprof_buffer *text = &self->events.text;
    bool any = false;
    YPROF_EACH (each, &self->arguments) {
        if (!each->constant)
            update_argument(each, row);
        if (!each->shown)
            continue;
        if (any)
            APPEND_LITERAL(text, ", ");
        else
            APPEND_LITERAL(text, ", \"args\": {");
        YPROF_EXTEND(text, each->text.items, each->text.count);
        any = true;
    }
    if (any)
        YPROF_PUSH(text, '}');
}

static void end_event(trace_writer *self, const yprof_rows *row)
{
    YPROF_EXTEND(&self->events.text, self->category.items, self->category.count);
    write_arguments(self, row);
    YPROF_PUSH(&self->events.text, '}');
}

/* A slice, or without a duration an instant. */
static void write_row(trace_writer *self, const yprof_rows *row, const char *name, int64_t tid,
                      int64_t time, yprof_cell duration)
{
    events_begin(&self->events, duration == YPROF_NIL ? 'i' : 'X', name, pid_of(self, row), tid);
    events_add_times(&self->events, time, duration);
    end_event(self, row);
}

/* A pair of async events, which may overlap any other. */
static void write_async(trace_writer *self, const yprof_rows *row, const char *name, int64_t start,
                        int64_t end)
{
    const yprof_label id = yprof_label_exact((yprof_cell)self->events.events,
                                             &(yprof_column){.unit = YPROF_UNIT_ADDRESS});
    for (int is_end = 0; is_end <= 1; is_end++) {
        events_begin(&self->events, is_end ? 'e' : 'b', name, pid_of(self, row), pid_of(self, row));
        events_add_times(&self->events, is_end ? end : start, YPROF_NIL);
        APPEND_LITERAL(&self->events.text, ", \"id\": ");
        yprof_json_append_text(&self->events.text, id.text);
        end_event(self, row);
    }
}

static void write_on_track(trace_writer *self, const yprof_rows *row, const char *name,
                           const char *track, yprof_cell duration)
{
    int64_t start = cell_of(self, row, TIME);
    int64_t end = 0;
    if (__builtin_add_overflow(start, YPROF_MAX(duration, 0), &end) || end == INT64_MAX)
        return;
    const int64_t tid = events_claim_lane(&self->events, pid_of(self, row), track, &start, end);
    if (tid == YPROF_NIL)
        write_async(self, row, name, start, end);
    else
        write_row(self, row, name, tid, start, duration == YPROF_NIL ? YPROF_NIL : end - start);
}

static void write_counter(trace_writer *self, const yprof_rows *row, const char *name)
{
    if (cell_of(self, row, VALUE) == YPROF_NIL)
        return;
    yprof_buffer *text = &self->events.text;
    events_begin(&self->events, 'C', name, pid_of(self, row), pid_of(self, row));
    events_add_times(&self->events, cell_of(self, row, TIME), YPROF_NIL);
    APPEND_LITERAL(text, ", \"args\": {");
    yprof_json_append_text(text, self->field_names[VALUE]);
    APPEND_LITERAL(text, ": ");
    yprof_json_append_cell(text, row, self->fields[VALUE]);
    APPEND_LITERAL(text, "}}");
}

static void write_process(trace_writer *self, const yprof_rows *row)
{
    const char *command = text_of(self, row, COMMAND);
    if (row->seen == 1)
        self->first_pid = pid_of(self, row);
    events_name(&self->events, "process_name", pid_of(self, row), pid_of(self, row), command);
    write_on_track(self, row, command, "Process", cell_of(self, row, DURATION));
}

static void write_thread(trace_writer *self, const yprof_rows *row)
{
    events_name(&self->events, "thread_name", pid_of(self, row), tid_of(self, row),
                text_of(self, row, THREAD));
}

static const char *name_of(const trace_writer *self, const yprof_rows *row)
{
    if (*self->field_names[LABEL])
        return text_of(self, row, LABEL);
    const char *site = yprof_stack_column(self->table) ? text_of(self, row, SITE) : "";
    return *site ? site : self->table->row_name;
}

static yprof_cell duration_of(const trace_writer *self, const yprof_rows *row)
{
    const bool lasts = self->table->role != YPROF_TABLE_INSTANTS;
    return lasts && has_type(self, row, DURATION, YPROF_INT) ? cell_of(self, row, DURATION)
                                                             : YPROF_NIL;
}

static void start_name(trace_writer *self, const char *first, const char *second)
{
    self->name.count = 0;
    yprof_append(&self->name, first);
    yprof_append(&self->name, second);
}

static void write_frame(trace_writer *self, const yprof_rows *row)
{
    start_name(self, self->table->row_name, " ");
    yprof_append_integer(&self->name, cell_of(self, row, INDEX));
    write_on_track(self, row, yprof_buffer_text(&self->name), self->table->track,
                   duration_of(self, row));
}

/* The program times its own passes by the wall clock, and those get a track named after it. */
static void write_pass(trace_writer *self, const yprof_rows *row)
{
    const char *preferred = self->table->preferred_origin;
    const yprof_cell gpu_time = cell_of(self, row, GPU_TIME);
    if (preferred && strcmp(text_of(self, row, ORIGIN), preferred) == 0) {
        start_name(self, preferred, " passes");
        self->name.items[0] = (char)toupper((unsigned char)self->name.items[0]);
        write_on_track(self, row, name_of(self, row), yprof_buffer_text(&self->name),
                       duration_of(self, row));
    } else if (gpu_time == YPROF_NIL && duration_of(self, row) != YPROF_NIL) {
        write_on_track(self, row, name_of(self, row), self->table->track, duration_of(self, row));
    } else {
        write_on_track(self, row, name_of(self, row), "GPU", gpu_time);
    }
}

static void write_on_thread(trace_writer *self, const yprof_rows *row)
{
    write_row(self, row, name_of(self, row), tid_of(self, row), cell_of(self, row, TIME),
              duration_of(self, row));
}

/* A thread's intervals need not nest with its spans, so they get a track beside it. */
static void write_event(trace_writer *self, const yprof_rows *row)
{
    const yprof_table_info *table = self->table;
    if (table->scope != YPROF_PER_THREAD) {
        write_on_track(self, row, name_of(self, row), table->track, duration_of(self, row));
    } else if (table->role == YPROF_TABLE_INSTANTS) {
        write_on_thread(self, row);
    } else {
        start_name(self, table->track, ": ");
        yprof_append(&self->name, text_of(self, row, THREAD));
        YPROF_PUSH(&self->name, ' ');
        yprof_append_integer(&self->name, tid_of(self, row));
        write_on_track(self, row, name_of(self, row), yprof_buffer_text(&self->name),
                       duration_of(self, row));
    }
}

static void write_reading(trace_writer *self, const yprof_rows *row)
{
    write_counter(self, row, name_of(self, row));
}

static bool write_table(trace_writer *self, const yprof_table_info *table, row_fn *write,
                        yprof_error *error)
{
    self->table = table;
    name_fields(self, name_or_empty(yprof_time_column(table)),
                name_or_empty(yprof_flagged_column(table, YPROF_LABEL)),
                name_or_empty(yprof_flagged_column(table, YPROF_VALUE)));
    yprof_rows rows = open_table(self, error);
    find_fields(self, &rows);
    find_arguments(self, rows.batch);
    self->category.count = 0;
    APPEND_LITERAL(&self->category, ", \"cat\": ");
    yprof_json_append_text(&self->category, table->name);
    const bool timeless = table->role == YPROF_TABLE_LIST;
    while (!self->events.failed && yprof_rows_next(&rows)) {
        if (rows.at == 0)
            find_constants(self, &rows);
        if (timeless || cell_of(self, &rows, TIME) != YPROF_NIL)
            write(self, &rows);
    }
    release_arguments(self);
    return yprof_rows_close(&rows);
}

static bool write_tables(trace_writer *self, const yprof_trace_info *info, yprof_error *error)
{
    /* The host makes these two itself, so `describe` does not know them. */
    static const yprof_column time = {"time", YPROF_INT, YPROF_UNIT_TIME};
    static const yprof_table_info processes = {sizeof processes, "processes", &time, 1,
                                               YPROF_TABLE_INTERVALS};
    static const yprof_table_info threads = {sizeof threads, "threads", .role = YPROF_TABLE_LIST};
    /* In the order that viewers should list their tracks. */
    static const struct {
        yprof_table_role role;
        row_fn *write;
    } writers[] = {
        {YPROF_TABLE_FRAMES, write_frame},    {YPROF_TABLE_PASSES, write_pass},
        {YPROF_TABLE_SPANS, write_on_thread}, {YPROF_TABLE_INSTANTS, write_event},
        {YPROF_TABLE_INTERVALS, write_event}, {YPROF_TABLE_COUNTER, write_reading},
    };
    const yprof_host *host = self->options->host;
    bool ok = write_table(self, &processes, write_process, error) &&
              write_table(self, &threads, write_thread, error);
    for (size_t i = 0; i < YPROF_COUNT(writers); i++)
        for (const char *const *name = info->tables; ok && *name; name++) {
            const yprof_table_info *table = host->describe(host, *name);
            if (table->role == writers[i].role)
                ok = write_table(self, table, writers[i].write, error);
        }
    return ok;
}

static bool write_heap(trace_writer *self, const char *heap, bool estimated, yprof_error *error)
{
    const yprof_selection curve = {
        .table = "allocs", .heap = heap, .process = self->options->process, .timeline = HEAP_STEPS};
    char *name = yprof_format("%s heap%s", heap, estimated ? " (estimated)" : "");
    yprof_rows rows = yprof_rows_select(self->options->host, curve, error);
    name_fields(self, "time", "", "bytes");
    find_fields(self, &rows);
    while (yprof_rows_next(&rows))
        write_counter(self, &rows, name);
    free(name);
    return yprof_rows_close(&rows);
}

static bool write_heaps(trace_writer *self, const yprof_trace_info *info, yprof_error *error)
{
    if (self->options->heap) {
        const yprof_heap_info *chosen = yprof_export_heap(self->options);
        return write_heap(self, self->options->heap, chosen && chosen->sample, error);
    }
    for (size_t i = 0; i < info->heap_count; i++) {
        const yprof_heap_info *heap = &info->heaps[i];
        if (!(heap->flags & YPROF_HEAP_NO_SIZES) &&
            !write_heap(self, heap->name, heap->sample, error))
            return false;
    }
    return true;
}

/* Viewers do not show `otherData`, so a slice as long as the trace says it on a track of its own.
 */
static void mark_incomplete(trace_writer *self, const yprof_trace_info *info, const char *caveats)
{
    int64_t start = 0;
    const int64_t tid = events_claim_lane(&self->events, self->first_pid, "Incomplete trace",
                                          &start, info->duration);
    events_begin(&self->events, 'X', caveats, self->first_pid, tid);
    events_add_times(&self->events, start, info->duration);
    APPEND_LITERAL(&self->events.text, ", \"cat\": \"yprof\"}");
}

static void write_ending(trace_writer *self, const yprof_trace_info *info)
{
    yprof_buffer caveats = {0};
    yprof_export_caveats(self->options, &caveats);
    if (!info->complete) {
        mark_incomplete(self, info, yprof_buffer_text(&caveats));
        yprof_export_warn(self->options);
    }
    yprof_buffer *text = &self->events.text;
    APPEND_LITERAL(text, "\n], \"displayTimeUnit\": \"ms\", \"otherData\": {\"command\": ");
    yprof_json_append_text(text, info->command);
    APPEND_LITERAL(text, ", \"note\": ");
    yprof_json_append_text(text, yprof_buffer_text(&caveats));
    APPEND_LITERAL(text, "}}\n");
    YPROF_RELEASE(&caveats);
}

static bool write_trace(void *state, const yprof_output *output, yprof_error *error)
{
    trace_writer self = {.options = state, .events.out = output->stream, .first_pid = 1};
    const yprof_trace_info *info = self.options->host->info(self.options->host);
    APPEND_LITERAL(&self.events.text, "{\"traceEvents\": [");
    const bool written = write_tables(&self, info, error) && write_heaps(&self, info, error);
    if (written)
        write_ending(&self, info);
    events_close(&self.events);
    YPROF_RELEASE(&self.name);
    YPROF_RELEASE(&self.category);
    return written;
}

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "trace",
    .summary = "Chrome trace JSON, for Perfetto and speedscope",
    .state_size = sizeof(yprof_export),
    .options = (const yprof_option[]){YPROF_HEAP_OPTION, YPROF_PROCESS_OPTION, {0}},
    .open = yprof_keep_host,
    .exporter = &(const yprof_exporter){.size = sizeof(yprof_exporter), .write = write_trace},
};
