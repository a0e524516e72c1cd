/* The Trace Event format, which Perfetto and speedscope open. Each row is one event. */
#include <stdio_ext.h>
#include <yprof/support/export.h>
#include <yprof/support/intern.h>
#include <yprof/support/json.h>

/* Tracks of our own are threads with ids above any of the kernel's. */
enum { FIRST_TRACK = 1 << 23, MOST_LANES = 32, HAIR = 50, HEAP_STEPS = 2000 };

typedef struct trace_writer {
    const yprof_export *options;
    FILE *out;
    uint64_t events;
    int64_t first_pid; /* for rows that name no process */
    yprof_interner tracks;
    YPROF_ARRAY(int64_t) busy_until; /* by track */
    YPROF_ARRAY(size_t) arguments;   /* columns of the table being written */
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

/* What the event says already is no argument. speedscope tells slices apart by their arguments, so
 * a span's own numbers would keep it from adding up those of one name. */
static bool is_argument(const char *table, const char *column)
{
    static const char *const said[] = {"time", "duration", "name",    "label", "thread",
                                       "tid",  "pid",      "process", "image"};
    for (size_t i = 0; i < YPROF_COUNT(said); i++)
        if (strcmp(column, said[i]) == 0)
            return false;
    return strcmp(table, "spans") != 0 ||
           (strcmp(column, "id") != 0 && strcmp(column, "parent") != 0);
}

static void choose_arguments(trace_writer *self, const char *table, const yprof_batch *batch)
{
    self->arguments.count = 0;
    for (size_t column = 0; column < batch->column_count; column++)
        if (is_argument(table, batch->columns[column].name))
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

/* A slice, or without a duration an instant. */
static void write_row(trace_writer *self, const yprof_rows *row, const char *name, int64_t tid,
                      int64_t time, yprof_cell duration)
{
    begin_event(self, duration == YPROF_NIL ? 'i' : 'X', name, pid_of(self, row), tid);
    write_microseconds(self, "ts", time);
    if (duration != YPROF_NIL)
        write_microseconds(self, "dur", duration);
    fputs(", \"cat\": ", self->out);
    yprof_json_text(self->out, row->batch->table);
    write_arguments(self, row);
    fputc('}', self->out);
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
 * that a program takes itself overlap by a hair, which is trimmed from the later slice instead.
 * Slices stay a nanosecond apart, since a viewer adds `ts` and `dur` in floating point. */
static void write_on_track(trace_writer *self, const yprof_rows *row, const char *name,
                           const char *track, yprof_cell duration)
{
    const int64_t time = yprof_rows_cell(row, "time");
    int64_t end = 0;
    if (__builtin_add_overflow(time, YPROF_MAX(duration, 0), &end) || end == INT64_MAX)
        return;
    const int64_t latest_start = time + YPROF_MAX((end - time) / HAIR, end > time);
    uint32_t id = find_lane(self, pid_of(self, row), track, 1);
    for (int lane = 2; lane <= MOST_LANES && self->busy_until.items[id] > latest_start; lane++)
        id = find_lane(self, pid_of(self, row), track, lane);
    const int64_t free_from = self->busy_until.items[id];
    const int64_t start = free_from > time && free_from <= latest_start ? free_from : time;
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
    write_microseconds(self, "ts", yprof_rows_cell(row, "time"));
    fprintf(self->out, ", \"args\": {\"%s\": ", column);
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

static void write_frame(trace_writer *self, const yprof_rows *row)
{
    char name[40];
    snprintf(name, sizeof name, "frame %lld", (long long)yprof_rows_cell(row, "index"));
    write_on_track(self, row, name, "Frames", yprof_rows_cell(row, "duration"));
}

static void write_pass(trace_writer *self, const yprof_rows *row)
{
    const bool on_gpu = strcmp(yprof_rows_text(row, "origin"), "client") != 0;
    write_on_track(self, row, yprof_rows_text(row, "label"), on_gpu ? "GPU" : "Client passes",
                   yprof_rows_cell(row, on_gpu ? "gpu_time" : "duration"));
}

static void write_on_thread(trace_writer *self, const yprof_rows *row)
{
    write_row(self, row, yprof_rows_text(row, "name"), tid_of(self, row),
              yprof_rows_cell(row, "time"), yprof_rows_cell(row, "duration"));
}

static void write_collection(trace_writer *self, const yprof_rows *row)
{
    write_on_track(self, row, "collection", "Collections", yprof_rows_cell(row, "duration"));
}

static void write_named_counter(trace_writer *self, const yprof_rows *row)
{
    write_counter(self, row, yprof_rows_text(row, "name"), "value");
}

static void write_sample(trace_writer *self, const yprof_rows *row)
{
    write_counter(self, row, yprof_rows_text(row, "timeline"), "bytes");
}

static const struct {
    const char *table;
    row_fn *write;
    bool built_in; /* every trace has it, so yprof_trace_info does not list it */
} kinds[] = {
    {"processes", write_process, true},
    {"threads", write_thread, true},
    {"frames", write_frame},
    {"passes", write_pass},
    {"spans", write_on_thread},
    {"marks", write_on_thread},
    {"gcs", write_collection},
    {"counters", write_named_counter},
    {"samples", write_sample},
};

static bool has_table(const yprof_trace_info *info, const char *name)
{
    for (const char *const *table = info->tables; *table; table++)
        if (strcmp(*table, name) == 0)
            return true;
    return false;
}

static bool write_tables(trace_writer *self, const yprof_trace_info *info, yprof_error *error)
{
    for (size_t i = 0; i < YPROF_COUNT(kinds); i++) {
        if (!kinds[i].built_in && !has_table(info, kinds[i].table))
            continue;
        const yprof_selection all = {.table = kinds[i].table, .process = self->options->process};
        yprof_rows rows = yprof_rows_select(self->options->host, all, error);
        choose_arguments(self, kinds[i].table, rows.batch);
        while (!ferror(self->out) && yprof_rows_next(&rows))
            if (!yprof_rows_column(&rows, "time") || yprof_rows_cell(&rows, "time") != YPROF_NIL)
                kinds[i].write(self, &rows);
        if (!yprof_rows_close(&rows))
            return false;
    }
    return true;
}

static bool write_heap(trace_writer *self, const char *heap, bool estimated, yprof_error *error)
{
    const yprof_selection curve = {
        .table = "allocs", .heap = heap, .process = self->options->process, .timeline = HEAP_STEPS};
    char *name = yprof_format("%s heap%s", heap, estimated ? " (estimated)" : "");
    yprof_rows rows = yprof_rows_select(self->options->host, curve, error);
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
