/* The Trace Event format, which Perfetto and speedscope open. Each row is one event. */
#include <ctype.h>
#include <stdio_ext.h>
#include <yprof/support/export.h>
#include <yprof/support/intern.h>
#include <yprof/support/json.h>

/* Tracks of our own are threads with ids above any of the kernel's. */
enum { FIRST_TRACK = 1 << 23, MAX_LANES = 32, OVERLAP_DIVISOR = 50, HEAP_STEPS = 2000 };

typedef struct trace_writer {
    const yprof_export *options;
    FILE *out;
    uint64_t events;
    int64_t first_pid; /* for rows that name no process */
    yprof_interner tracks;
    YPROF_ARRAY(int64_t) busy_until; /* by track */

    /* Of the table being written: */
    const yprof_table_info *table;
    const char *time, *label, *value; /* columns, or "" */
    YPROF_ARRAY(size_t) arguments;
} trace_writer;

typedef void row_fn(trace_writer *self, const yprof_rows *row);

static int64_t pid_of(const trace_writer *self, const yprof_rows *row)
{
    const yprof_cell pid = yprof_rows_cell(row, "pid");
    return pid == YPROF_NIL ? self->first_pid : pid;
}

static int64_t tid_of(const trace_writer *self, const yprof_rows *row)
{
    const yprof_cell tid = yprof_rows_cell(row, "tid");
    return tid == YPROF_NIL ? pid_of(self, row) : tid;
}

static void begin_event(trace_writer *self, char phase, const char *name, int64_t pid, int64_t tid)
{
    fprintf(self->out, "%s\n{\"ph\": \"%c\", \"pid\": %lld, \"tid\": %lld, \"name\": ",
            self->events++ ? "," : "", phase, (long long)pid, (long long)tid);
    yprof_json_text(self->out, name);
}

static void write_microseconds(trace_writer *self, const char *key, int64_t nanoseconds)
{
    const lldiv_t parts = lldiv(nanoseconds, 1000);
    fprintf(self->out, ", \"%s\": %s%lld.%03lld", key, nanoseconds < 0 ? "-" : "",
            llabs(parts.quot), llabs(parts.rem));
}

static void write_name(trace_writer *self, const char *of, int64_t pid, int64_t tid,
                       const char *name)
{
    begin_event(self, 'M', of, pid, tid);
    fputs(", \"args\": {\"name\": ", self->out);
    yprof_json_text(self->out, name);
    fputs("}}", self->out);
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
    const char *const implied[] = {self->time, self->label, "thread", "tid",
                                   "pid",      "process",   "image"};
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

static void choose_columns(trace_writer *self, const yprof_table_info *table,
                           const yprof_batch *batch)
{
    self->table = table;
    self->time = name_or_empty(yprof_time_column(table));
    self->label = name_or_empty(yprof_flagged_column(table, YPROF_LABEL));
    self->value = name_or_empty(yprof_flagged_column(table, YPROF_VALUE));
    self->arguments.count = 0;
    for (size_t column = 0; column < batch->column_count; column++)
        if (is_argument(self, &batch->columns[column]))
            YPROF_PUSH(&self->arguments, column);
}

static void write_arguments(trace_writer *self, const yprof_rows *row)
{
    bool any = false;
    YPROF_EACH (column, &self->arguments) {
        const yprof_column *about = &row->batch->columns[*column];
        const yprof_cell cell = yprof_rows_at(row, *column);
        if (cell == YPROF_NIL || (about->type == YPROF_BOOL && !cell))
            continue;
        fputs(any ? ", " : ", \"args\": {", self->out);
        yprof_json_text(self->out, about->name);
        fputs(": ", self->out);
        yprof_json_cell(self->out, row, *column);
        any = true;
    }
    fputs(any ? "}" : "", self->out);
}

static void end_event(trace_writer *self, const yprof_rows *row)
{
    fputs(", \"cat\": ", self->out);
    yprof_json_text(self->out, row->batch->table);
    write_arguments(self, row);
    fputc('}', self->out);
}

/* A slice, or without a duration an instant. */
static void write_row(trace_writer *self, const yprof_rows *row, const char *name, int64_t tid,
                      int64_t time, yprof_cell duration)
{
    begin_event(self, duration == YPROF_NIL ? 'i' : 'X', name, pid_of(self, row), tid);
    write_microseconds(self, "ts", time);
    if (duration != YPROF_NIL)
        write_microseconds(self, "dur", duration);
    end_event(self, row);
}

/* A pair of async events, which may overlap any other. */
static void write_async(trace_writer *self, const yprof_rows *row, const char *name, int64_t start,
                        int64_t end)
{
    const uint64_t id = self->events;
    for (int is_end = 0; is_end <= 1; is_end++) {
        begin_event(self, is_end ? 'e' : 'b', name, pid_of(self, row), pid_of(self, row));
        write_microseconds(self, "ts", is_end ? end : start);
        fprintf(self->out, ", \"id\": \"0x%llx\"", (unsigned long long)id);
        end_event(self, row);
    }
}

static uint32_t find_lane(trace_writer *self, int64_t pid, const char *track, int lane)
{
    char *key = yprof_format(lane > 1 ? "%lld %s (%d)" : "%lld %s", (long long)pid, track, lane);
    const uint32_t id = yprof_intern(&self->tracks, key, strlen(key));
    if (id == self->busy_until.count) {
        YPROF_PUSH(&self->busy_until, INT64_MIN);
        write_name(self, "thread_name", pid, FIRST_TRACK + (int64_t)id, strchr(key, ' ') + 1);
    }
    free(key);
    return id;
}

/* Viewers drop slices that overlap without nesting, so a track gets more lanes where they do. Times
 * that a program takes itself overlap slightly; up to 2% is trimmed from the later slice.
 * Slices stay a nanosecond apart, since a viewer adds `ts` and `dur` in floating point. */
static void write_on_track(trace_writer *self, const yprof_rows *row, const char *name,
                           const char *track, yprof_cell duration)
{
    const int64_t time = yprof_rows_cell(row, self->time);
    int64_t end = 0;
    if (__builtin_add_overflow(time, YPROF_MAX(duration, 0), &end) || end == INT64_MAX)
        return;
    const int64_t latest_start = time + YPROF_MAX((end - time) / OVERLAP_DIVISOR, end > time);
    uint32_t id = find_lane(self, pid_of(self, row), track, 1);
    for (int lane = 2; lane <= MAX_LANES && self->busy_until.items[id] > latest_start; lane++)
        id = find_lane(self, pid_of(self, row), track, lane);
    const int64_t free_from = self->busy_until.items[id];
    if (free_from > latest_start) {
        write_async(self, row, name, time, end);
        return;
    }
    const int64_t start = YPROF_MAX(free_from, time);
    self->busy_until.items[id] = end + (end > time);
    write_row(self, row, name, FIRST_TRACK + (int64_t)id, start,
              duration == YPROF_NIL ? YPROF_NIL : end - start);
}

static void write_counter(trace_writer *self, const yprof_rows *row, const char *name,
                          const char *column)
{
    if (yprof_rows_cell(row, column) == YPROF_NIL)
        return;
    begin_event(self, 'C', name, pid_of(self, row), pid_of(self, row));
    write_microseconds(self, "ts", yprof_rows_cell(row, self->time));
    fputs(", \"args\": {", self->out);
    yprof_json_text(self->out, column);
    fputs(": ", self->out);
    yprof_json_cell(self->out, row, (size_t)(yprof_rows_column(row, column) - row->batch->columns));
    fputs("}}", self->out);
}

static void write_process(trace_writer *self, const yprof_rows *row)
{
    const char *command = yprof_rows_text(row, "command");
    if (row->seen == 1)
        self->first_pid = pid_of(self, row);
    write_name(self, "process_name", pid_of(self, row), pid_of(self, row), command);
    write_on_track(self, row, command, "Process", yprof_rows_cell(row, "duration"));
}

static void write_thread(trace_writer *self, const yprof_rows *row)
{
    write_name(self, "thread_name", pid_of(self, row), tid_of(self, row),
               yprof_rows_text(row, "thread"));
}

static const char *name_of(const trace_writer *self, const yprof_rows *row)
{
    if (*self->label)
        return yprof_rows_text(row, self->label);
    const char *site = yprof_stack_column(self->table) ? yprof_rows_text(row, "site") : "";
    return *site ? site : self->table->row_name;
}

static yprof_cell duration_of(const trace_writer *self, const yprof_rows *row)
{
    const yprof_column *column = yprof_rows_column(row, "duration");
    const bool lasts = self->table->role != YPROF_TABLE_INSTANTS;
    return lasts && column && column->type == YPROF_INT ? yprof_rows_cell(row, "duration")
                                                        : YPROF_NIL;
}

static void write_frame(trace_writer *self, const yprof_rows *row)
{
    char *name =
        yprof_format("%s %lld", self->table->row_name, (long long)yprof_rows_cell(row, "index"));
    write_on_track(self, row, name, self->table->track, duration_of(self, row));
    free(name);
}

/* The program times its own passes by the wall clock, and those get a track named after it. */
static void write_pass(trace_writer *self, const yprof_rows *row)
{
    const char *preferred = self->table->preferred_origin;
    const yprof_cell gpu_time = yprof_rows_cell(row, "gpu_time");
    if (preferred && strcmp(yprof_rows_text(row, "origin"), preferred) == 0) {
        char *track = yprof_format("%s passes", preferred);
        *track = (char)toupper((unsigned char)*track);
        write_on_track(self, row, name_of(self, row), track, duration_of(self, row));
        free(track);
    } else if (gpu_time == YPROF_NIL && duration_of(self, row) != YPROF_NIL) {
        write_on_track(self, row, name_of(self, row), self->table->track, duration_of(self, row));
    } else {
        write_on_track(self, row, name_of(self, row), "GPU", gpu_time);
    }
}

static void write_on_thread(trace_writer *self, const yprof_rows *row)
{
    write_row(self, row, name_of(self, row), tid_of(self, row), yprof_rows_cell(row, self->time),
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
        char *track = yprof_format("%s: %s %lld", table->track, yprof_rows_text(row, "thread"),
                                   (long long)tid_of(self, row));
        write_on_track(self, row, name_of(self, row), track, duration_of(self, row));
        free(track);
    }
}

static void write_reading(trace_writer *self, const yprof_rows *row)
{
    write_counter(self, row, name_of(self, row), self->value);
}

static bool write_table(trace_writer *self, const yprof_table_info *table, row_fn *write,
                        yprof_error *error)
{
    const yprof_host *host = self->options->host;
    const yprof_selection all = {.table = table->name, .process = self->options->process};
    yprof_rows rows = yprof_rows_select(host, all, error);
    choose_columns(self, table, rows.batch);
    const bool timeless = table->role == YPROF_TABLE_LIST;
    while (!ferror(self->out) && yprof_rows_next(&rows))
        if (timeless || yprof_rows_cell(&rows, self->time) != YPROF_NIL)
            write(self, &rows);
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
    self->time = "time";
    while (yprof_rows_next(&rows))
        write_counter(self, &rows, name, "bytes");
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

static void write_ending(trace_writer *self, const yprof_trace_info *info)
{
    yprof_buffer caveats = {0};
    yprof_export_caveats(self->options, &caveats);
    fputs("\n], \"displayTimeUnit\": \"ms\", \"otherData\": {\"command\": ", self->out);
    yprof_json_text(self->out, info->command);
    fputs(", \"note\": ", self->out);
    yprof_json_text(self->out, yprof_buffer_text(&caveats));
    fputs("}}\n", self->out);
    YPROF_RELEASE(&caveats);
}

static bool write_trace(void *state, const yprof_output *output, yprof_error *error)
{
    trace_writer self = {.options = state, .out = output->stream, .first_pid = 1};
    const yprof_trace_info *info = self.options->host->info(self.options->host);
    __fsetlocking(self.out, FSETLOCKING_BYCALLER); /* events are written in many small pieces */
    fputs("{\"traceEvents\": [", self.out);
    const bool written = write_tables(&self, info, error) && write_heaps(&self, info, error);
    if (written)
        write_ending(&self, info);
    yprof_interner_release(&self.tracks);
    YPROF_RELEASE(&self.busy_until);
    YPROF_RELEASE(&self.arguments);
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
