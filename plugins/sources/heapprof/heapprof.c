/* The `heapprof` source. A window takes three passes: from a checkpoint up to its start, to count
 * what is live; through it, to see when those objects are freed; and through it again, into the
 * trace. */
#include <yprof/plugin.h>
#include <yprof/support/units.h>

#include "replay.h"

typedef struct heapprof_source {
    const char *path;
    int64_t from, to;

    const yprof_host *host;
    heapprof_file file;
    heapprof_reader reader;
    heapprof_position window;
    uint64_t window_bytes; /* an estimate */
    already_live carried;
    import_tables tables;
    bool replaying;
    replay writer;
} heapprof_source;

static bool step(heapprof_source *self, heapprof_visitor visitor, yprof_error *error)
{
    if (!heapprof_step(&self->reader, &visitor, error))
        return false;
    const uint64_t bad_collection =
        YPROF_MAX(self->carried.bad_collection, self->writer.ages.bad_collection);
    return !bad_collection ||
           fail_at(error, bad_collection, "a collection frees objects that are not live");
}

/* From the timeline, for the progress meter. */
static uint64_t estimate_window_bytes(const heapprof_source *self)
{
    const uint64_t rest = self->file.records_end - self->window.offset;
    uint64_t offset = 0;
    YPROF_EACH (entry, &self->file.timeline) {
        offset += (uint32_t)(entry->offset - offset);
        if (entry->time > self->reader.until)
            return YPROF_MIN(offset - self->window.offset, rest);
    }
    return rest;
}

static bool find_window(heapprof_source *self, yprof_error *error)
{
    const int64_t first = self->from / MILLISECOND + (self->from % MILLISECOND != 0);
    if (!heapprof_start(&self->reader, &self->file, first, first - 1, error))
        return false;
    while (!self->reader.stop)
        if (!step(self, already_live_counter(&self->carried), error))
            return false;
    if (self->from > 0 && self->reader.stop != STOP_LATER)
        return yprof_fail(error, "the recording ends before %s, where the window starts",
                          yprof_label_int(self->from, YPROF_UNIT_DURATION).text);
    self->window = self->reader.at;
    self->carried.window = self->window.offset;
    self->reader.until = self->to / MILLISECOND;
    self->window_bytes = estimate_window_bytes(self);
    return true;
}

static bool open_source(void *state, const yprof_host *host, yprof_error *error)
{
    heapprof_source *self = state;
    self->host = host;
    self->file.fd = -1;
    self->from = self->from == YPROF_NIL ? 0 : self->from;
    self->to = self->to == YPROF_NIL ? INT64_MAX : self->to;
    if (!self->path)
        return yprof_fail(error, "set path to the file to read");
    if (self->from < 0 || self->to < self->from)
        return yprof_fail(error, "from must be at least 0, and no later than to");
    return (heapprof_open(&self->file, self->path, error) && find_window(self, error)) ||
           yprof_blame(error, "%s", self->path);
}

static bool start(void *state, yprof_error *error)
{
    heapprof_source *self = state;
    if (!self->file.has_tables)
        self->host->incomplete(
            self->host,
            "the file is cut short, as when its program is killed, so it has no names or sizes", 0);
    return import_tables_open(&self->tables, self->host, &self->file, error);
}

static void begin_replay(heapprof_source *self)
{
    already_live_finish(&self->carried);
    self->reader.at = self->window;
    self->reader.stop = STOP_NONE;
    self->replaying = true;
    replay_begin(&self->writer, &self->tables, &self->reader, &self->carried, self->path,
                 self->from);
}

/* A program ends just after its last record, so that its last objects are live at that time. */
static void end_replay(heapprof_source *self)
{
    survival_write(&self->writer.ages);
    self->host->end_process(self->host, self->writer.thread,
                            self->reader.stop == STOP_LATER ? self->to : self->writer.time + 1,
                            self->reader.stop == STOP_END);
}

static bool read_some(void *state, yprof_progress *progress, yprof_error *error)
{
    heapprof_source *self = state;
    if (!self->replaying && self->window.offset == HEADER_BYTES)
        begin_replay(self);
    if (!step(self,
              self->replaying ? replay_visitor(&self->writer)
                              : already_live_grouper(&self->carried),
              error))
        return yprof_blame(error, "%s", self->path);
    *progress = (yprof_progress){0, self->window_bytes + 1};
    if (!self->replaying) {
        if (self->reader.stop)
            begin_replay(self);
        return true;
    }
    replay_flush(&self->writer);
    progress->done = YPROF_MIN(self->reader.at.offset - self->window.offset, self->window_bytes);
    if (self->reader.stop) {
        end_replay(self);
        progress->done = progress->total;
    }
    return true;
}

static void close_source(void *state)
{
    heapprof_source *self = state;
    replay_release(&self->writer);
    import_tables_close(&self->tables);
    already_live_release(&self->carried);
    heapprof_finish(&self->reader);
    heapprof_close(&self->file);
}

static const yprof_option options[] = {
    {"path", YPROF_OPT_TEXT, NULL, offsetof(heapprof_source, path), "the file to read"},
    {"from", YPROF_OPT_TIME, NULL, offsetof(heapprof_source, from),
     "start at this time, with the objects that are live by then"},
    {"to", YPROF_OPT_TIME, NULL, offsetof(heapprof_source, to), "stop after this time"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "heapprof",
    .summary = "Managed objects and collections from a Mono heap-prof file",
    .state_size = sizeof(heapprof_source),
    .options = options,
    .open = open_source,
    .close = close_source,
    .source =
        &(const yprof_source){
            .size = sizeof(yprof_source),
            .start = start,
            .read = read_some,
            .tables = (const char *const[]){"types", "contexts", "gcs", "survivals", "checkpoints",
                                            "checkpoint_contexts", "checkpoint_types", "methods",
                                            "backtraces", NULL},
            .heaps = (const char *const[]){"managed", NULL}},
};
