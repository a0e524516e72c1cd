#include "plugins/host_table.h"

#include "base/log.h"
#include "base/paths.h"
#include "heap/heap.h"
#include "hooks/planner.h"
#include "plugins/watches.h"

typedef struct listener {
    instance *owner;
    yprof_record_fn *callback;
} listener;

/* A query's cursor, with the stream that its rows are written to. */
typedef struct reader {
    yprof_cursor *rows;
    FILE *stream;
} reader;

static instance *owner_of(const yprof_host *host)
{
    return (instance *)host;
}

/* A call at the wrong time does nothing, and fails the callback that made it. */
static void *require_service(const yprof_host *host, void *service, const char *when)
{
    if (!service && !owner_of(host)->misuse)
        owner_of(host)->misuse = when;
    return service;
}

static recorder *recorder_of(const yprof_host *host)
{
    return require_service(host, owner_of(host)->services->recorder, "from `start` to `stop`");
}

static program *program_of(const yprof_host *host)
{
    return require_service(host, owner_of(host)->services->program,
                           "in `start`, with a program to run");
}

static dataset *data_of(const yprof_host *host)
{
    return require_service(host, owner_of(host)->data, "in `render` or an exporter's `write`");
}

static bool has_loop(const yprof_host *host)
{
    return require_service(host, owner_of(host)->services->loop, "in sources and batch sinks");
}

static void *refuse(const yprof_host *host, yprof_error *error)
{
    instance_explain_misuse(owner_of(host), error);
    return NULL;
}

/* ---- Any plugin ---- */

static void host_warn(const yprof_host *host, const char *text)
{
    log_message("%s: %s", owner_of(host)->plugin.entry.name, text);
}

static const char *host_beside(const yprof_host *host, const char *name)
{
    instance *self = owner_of(host);
    char *folder = folder_of(self->plugin.path);
    YPROF_PUSH(&self->texts, yprof_format("%s/%s", folder, name));
    free(folder);
    return YPROF_LAST(&self->texts);
}

/* ---- The loop ---- */

static int64_t host_from_monotonic(const yprof_host *host, int64_t nanoseconds)
{
    return nanoseconds - owner_of(host)->services->origin;
}

static int64_t host_now(const yprof_host *host)
{
    return host_from_monotonic(host, (int64_t)uv_hrtime());
}

static yprof_watch *host_every(const yprof_host *host, int64_t interval, yprof_timer_fn *callback)
{
    return has_loop(host) ? watch_timer(owner_of(host), interval, callback) : NULL;
}

static yprof_watch *host_watch(const yprof_host *host, int fd, int events, yprof_ready_fn *callback,
                               yprof_error *error)
{
    return has_loop(host) ? watch_descriptor(owner_of(host), fd, events, callback, error)
                          : refuse(host, error);
}

static void host_cancel(const yprof_host *host, yprof_watch *watch)
{
    watch_cancel(owner_of(host), watch);
}

static void host_totals(const yprof_host *host, yprof_totals_fn *visit, void *context)
{
    if (recorder_of(host))
        heap_visit_totals(recorder_of(host), visit, context);
}

static void host_await_names(const yprof_host *host)
{
    resolver *symbols = owner_of(host)->services->resolver;
    if (symbols)
        resolver_collect(symbols, RESOLVER_FOREVER);
}

/* ---- The program ---- */

static void host_preload(const yprof_host *host, const char *library)
{
    if (program_of(host))
        program_preload(program_of(host), library);
}

static const char *host_getenv(const yprof_host *host, const char *name)
{
    return program_of(host) ? program_getenv(program_of(host), name) : NULL;
}

static void host_setenv(const yprof_host *host, const char *name, const char *value)
{
    if (program_of(host))
        program_setenv(program_of(host), name, value);
}

static void host_share(const yprof_host *host, const char *key, const char *value)
{
    if (program_of(host))
        program_share(program_of(host), key, value);
}

static void deliver(void *context, const yprof_record *record)
{
    const listener *to = context;
    INSTANCE_NOTIFY(to->owner, to->callback, record);
}

static void host_listen(const yprof_host *host, const char *channel, yprof_record_fn *callback)
{
    if (!program_of(host))
        return;
    listener *added = YPROF_NEW(listener, 1);
    *added = (listener){owner_of(host), callback};
    YPROF_PUSH(&added->owner->listeners, added);
    program_listen(program_of(host), channel, deliver, added);
}

/* ---- Writing ---- */

static yprof_table *host_declare_columns(const yprof_host *host, const char *name,
                                         const yprof_column *columns, size_t count,
                                         yprof_error *error)
{
    return recorder_of(host) ? recorder_table(recorder_of(host), name, columns, count, error)
                             : refuse(host, error);
}

static yprof_table *host_declare(const yprof_host *host, const yprof_table_info *info,
                                 yprof_error *error)
{
    if (!recorder_of(host))
        return refuse(host, error);
    if (info->size <= offsetof(yprof_table_info, column_count)) {
        yprof_fail(error, "its yprof_table_info does not set `size`");
        return NULL;
    }
    yprof_table_info whole = {0};
    memcpy(&whole, info, YPROF_MIN(info->size, sizeof whole));
    return recorder_declare(recorder_of(host), &whole, error);
}

static uint32_t host_string(const yprof_host *host, const char *text, size_t length)
{
    return recorder_of(host) ? names_string(recorder_names(recorder_of(host)), text, length) : 0;
}

static uint32_t host_stack(const yprof_host *host, uint32_t caller, const yprof_frame *frame)
{
    if (!recorder_of(host))
        return 0;
    yprof_names *names = recorder_names(recorder_of(host));
    return names_child(names, caller < names->nodes.count ? caller : 0,
                       names_frame_location(names, frame));
}

static yprof_heap *host_heap(const yprof_host *host, const yprof_heap_info *info)
{
    return recorder_of(host) ? heap_declare(recorder_of(host), info) : NULL;
}

static uint32_t host_begin_process(const yprof_host *host, const char *command, int64_t time)
{
    recorder *to = recorder_of(host);
    if (!to)
        return 0;
    return recorder_add_thread(to, recorder_begin_image(to, YPROF_NIL, YPROF_NIL, command, time),
                               YPROF_NIL);
}

static void host_end_process(const yprof_host *host, uint32_t thread, int64_t time, bool exited)
{
    recorder *to = recorder_of(host);
    if (to)
        recorder_end_image(to, recorder_thread_image(to, thread), time,
                           exited ? IMAGE_EXITED : IMAGE_RUNNING, YPROF_NIL);
}

static void host_incomplete(const yprof_host *host, const char *reason, int64_t lost_events)
{
    if (recorder_of(host))
        recorder_incomplete(recorder_of(host), reason, lost_events);
}

/* ---- Reading ---- */

static const yprof_trace_info *host_info(const yprof_host *host)
{
    static const char *const none[] = {NULL};
    static const yprof_trace_info blank = {.command = "", .reasons = none, .tables = none};
    return data_of(host) ? &dataset_trace(data_of(host))->info : &blank;
}

static const yprof_table_info *host_describe(const yprof_host *host, const char *name)
{
    const dataset *data = owner_of(host)->data;
    if (!data)
        return recorder_of(host) ? recorder_describe(recorder_of(host), name) : NULL;
    const stored_table *table = trace_table(dataset_trace(data), name);
    return table ? &table->info : NULL;
}

static const yprof_query *host_select(const yprof_host *host, const yprof_selection *selection,
                                      yprof_error *error)
{
    if (!data_of(host))
        return refuse(host, error);
    if (selection->size <= offsetof(yprof_selection, table)) {
        yprof_fail(error, "its yprof_selection does not set `size`");
        return NULL;
    }
    yprof_selection whole = {0};
    memcpy(&whole, selection, YPROF_MIN(selection->size, sizeof whole));
    whole.size = sizeof whole;
    yprof_query *query = query_select(data_of(host), &whole, error);
    if (query)
        YPROF_PUSH(&owner_of(host)->queries, query);
    return query;
}

static yprof_cursor *host_read(const yprof_host *host, const yprof_query *query, yprof_error *error)
{
    /* Without a query, `select` has failed and said why. */
    yprof_cursor *rows = query ? cursor_open(query, error) : NULL;
    if (!rows)
        return NULL;
    reader *opened = YPROF_NEW(reader, 1);
    *opened = (reader){rows, owner_of(host)->stream};
    YPROF_PUSH(&owner_of(host)->cursors, (yprof_cursor *)opened);
    return (yprof_cursor *)opened;
}

static const yprof_batch *host_next(yprof_cursor *cursor, yprof_error *error)
{
    const reader *from = (reader *)cursor;
    if (ferror(from->stream)) {
        yprof_fail(error, "the output has failed");
        return NULL;
    }
    return cursor_next(from->rows, error);
}

static void host_close(const yprof_host *host, yprof_cursor *cursor)
{
    instance *self = owner_of(host);
    YPROF_EACH (each, &self->cursors) {
        if (*each == cursor) {
            *each = self->cursors.items[--self->cursors.count];
            cursor_close(((reader *)cursor)->rows);
            free(cursor);
            return;
        }
    }
}

static bool host_can_hook(const yprof_host *host)
{
    (void)host;
    return hooks_can_work();
}

static int64_t host_ring_bytes(const yprof_host *host, int64_t pid)
{
    const program *running = owner_of(host)->services->program;
    return running ? program_ring_bytes(running, (pid_t)pid) : 0;
}

const yprof_host host_table = {
    .size = sizeof(yprof_host),
    .warn = host_warn,
    .beside = host_beside,
    .text = names_text,
    .node = names_node,
    .frames = names_frames,
    .build_id = names_build_id,
    .skip_runtime = names_skip_runtime,
    .now = host_now,
    .from_monotonic = host_from_monotonic,
    .every = host_every,
    .watch = host_watch,
    .cancel = host_cancel,
    .totals = host_totals,
    .await_names = host_await_names,
    .preload = host_preload,
    .getenv = host_getenv,
    .setenv = host_setenv,
    .share = host_share,
    .listen = host_listen,
    .table = host_declare_columns,
    .append = table_append,
    .string = host_string,
    .stack = host_stack,
    .heap = host_heap,
    .heap_events = heap_apply,
    .begin_process = host_begin_process,
    .end_process = host_end_process,
    .incomplete = host_incomplete,
    .info = host_info,
    .select = host_select,
    .read = host_read,
    .next = host_next,
    .close = host_close,
    .declare = host_declare,
    .describe = host_describe,
    .can_hook = host_can_hook,
    .ring_bytes = host_ring_bytes,
};
