/* Sends each stack's totals and the frames' statistics to ClickHouse at an interval. Rows are
 * encoded a slice at a time and sent from a bounded queue, so that the loop is never held up; no
 * failure of the server ends the session. */
#include <limits.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "frame_stats.h"
#include "heap_totals.h"
#include "http.h"

#define MILLISECOND ((int64_t)1000000)
#define PUMP_PERIOD (10 * MILLISECOND)
#define TIME_SLICE (3 * MILLISECOND)
#define MIN_BACKOFF (100 * MILLISECOND)
#define MAX_BACKOFF (30000 * MILLISECOND)
/* A server that comes and goes must not flood the service's log. */
#define WARNING_INTERVAL (600000 * MILLISECOND)

static const remote_table runs_table = {"runs", "skipped"};

typedef struct clickhouse_sink {
    http_settings settings;
    row_header labels;
    int64_t interval;
    int64_t queue;
    int64_t depth;

    const yprof_host *host;
    char host_name[HOST_NAME_MAX + 1];
    heap_totals heaps;
    frame_stats frames;
    bool frames_due, run_due; /* the latest interval's rows that are not queued yet */
    int64_t skipped;          /* intervals that were merged into the next */

    send_queue out;
    http *server;
    yprof_watch *pump;
    int64_t backoff; /* between tries; 0 while the server takes rows */
    int64_t next_try;
    int64_t last_stored;
    yprof_error failure;
    bool warned;
    int64_t quiet_until;
} clickhouse_sink;

static int64_t now(const clickhouse_sink *self)
{
    return self->host->now(self->host);
}

static void warn(const clickhouse_sink *self, char *text)
{
    self->host->warn(self->host, text);
    free(text);
}

static void end_interval(clickhouse_sink *self)
{
    self->skipped += self->run_due;
    self->labels.time = (uint32_t)time(NULL);
    self->labels.sequence++;
    self->labels.uptime = (double)now(self) / 1e9;
    send_queue_set_header(&self->out, &self->labels);
    heap_totals_read(&self->heaps);
    self->frames_due = frame_stats_waiting(&self->frames);
    self->run_due = true;
}

static void write_next_row(clickhouse_sink *self)
{
    if (self->frames_due) {
        frame_stats_write(&self->frames, &self->out);
        self->frames_due = false;
    } else if (heap_totals_waiting(&self->heaps)) {
        heap_totals_write(&self->heaps, &self->out);
    } else {
        send_queue_row(&self->out, &runs_table);
        send_queue_int(&self->out, self->skipped);
        send_queue_close_batch(&self->out);
        self->run_due = false;
    }
}

static bool can_write(const clickhouse_sink *self)
{
    return self->run_due && self->out.bytes < (size_t)self->queue;
}

static void write_slice(clickhouse_sink *self)
{
    for (const int64_t end = now(self) + TIME_SLICE; can_write(self) && now(self) < end;)
        write_next_row(self);
}

static void on_stored(clickhouse_sink *self)
{
    if (self->warned)
        warn(self, yprof_copy("the server takes rows again"));
    self->warned = false;
    send_queue_remove_oldest(&self->out);
    self->backoff = 0;
    self->last_stored = now(self);
}

/* The same batch is sent again. If the server did store it, the tables drop the repeated rows. */
static void on_failed(clickhouse_sink *self)
{
    if (!self->warned && now(self) >= self->quiet_until) {
        warn(self, yprof_format("cannot send, and will keep trying: %s", self->failure.text));
        self->warned = true;
        self->quiet_until = now(self) + WARNING_INTERVAL;
    }
    const int64_t max_backoff =
        self->labels.ended ? self->settings.timeout / 10 : YPROF_MIN(self->interval, MAX_BACKOFF);
    self->backoff = YPROF_MAX(YPROF_MIN(2 * self->backoff, max_backoff), MIN_BACKOFF);
    self->next_try = now(self) + self->backoff;
}

static void deliver(clickhouse_sink *self)
{
    const http_state state = http_check(self->server, &self->failure);
    if (state == HTTP_STORED)
        on_stored(self);
    else if (state == HTTP_FAILED)
        on_failed(self);
    if (state != HTTP_BUSY && self->out.batches.count && now(self) >= self->next_try)
        http_insert(self->server, self->out.batches.items);
}

static uint64_t undelivered(const clickhouse_sink *self)
{
    return self->out.rows + heap_totals_waiting(&self->heaps) + self->frames_due + self->run_due;
}

static bool socket_ready(void *state, int fd, int events, yprof_error *error)
{
    (void)error;
    clickhouse_sink *self = state;
    http_ready(self->server, fd, events);
    deliver(self);
    return true;
}

static bool pump(void *state, yprof_error *error)
{
    (void)error;
    clickhouse_sink *self = state;
    write_slice(self);
    deliver(self);
    if (!undelivered(self)) {
        self->host->cancel(self->host, self->pump);
        self->pump = NULL;
    }
    return true;
}

static bool interval_passed(void *state, yprof_error *error)
{
    clickhouse_sink *self = state;
    end_interval(self);
    if (!self->pump)
        self->pump = self->host->every(self->host, PUMP_PERIOD, pump);
    return pump(self, error);
}

static bool sink_start(void *state, yprof_error *error)
{
    (void)error;
    clickhouse_sink *self = state;
    self->host->every(self->host, self->interval, interval_passed);
    return true;
}

static bool sink_write(void *state, const yprof_batch *rows, yprof_error *error)
{
    (void)error;
    clickhouse_sink *self = state;
    frame_stats_add(&self->frames, self->host, rows);
    return true;
}

/* The store is finished by now. This goes on for as long as the server keeps taking rows. */
static bool sink_stop(void *state, yprof_error *error)
{
    (void)error;
    clickhouse_sink *self = state;
    self->labels.ended = true;
    end_interval(self);
    self->next_try = self->last_stored = now(self);
    while (undelivered(self) && now(self) - self->last_stored < self->settings.timeout) {
        write_slice(self);
        deliver(self);
        if (undelivered(self))
            http_wait(self->server, can_write(self) ? 0 : (int)(PUMP_PERIOD / MILLISECOND));
    }
    const int64_t rows = (int64_t)undelivered(self);
    if (rows)
        warn(self,
             yprof_format("%s %s not delivered: %s", yprof_label_int(rows, YPROF_UNIT_COUNT).text,
                          rows == 1 ? "row was" : "rows were",
                          self->backoff ? self->failure.text : "the server did not answer"));
    return true;
}

static bool sink_open(void *state, const yprof_host *host, yprof_error *error)
{
    clickhouse_sink *self = state;
    self->host = host;
    if (self->interval < PUMP_PERIOD || self->settings.timeout < PUMP_PERIOD)
        return yprof_fail(error, "interval and timeout must be at least 10ms");
    if (self->queue < 1 || self->depth < 0)
        return yprof_fail(error, "queue must be above 0, and depth cannot be negative");
    if (getrandom(&self->labels.run, sizeof self->labels.run, 0) < 0 ||
        gethostname(self->host_name, sizeof self->host_name) < 0)
        return yprof_fail(error, "cannot name this run: %m");
    if (!self->labels.host)
        self->labels.host = self->host_name;
    self->heaps = (heap_totals){host, self->depth ? (size_t)self->depth : SIZE_MAX};
    self->server = http_open(host, &self->settings, socket_ready, error);
    return self->server;
}

static void sink_close(void *state)
{
    clickhouse_sink *self = state;
    if (self->server)
        http_close(self->server);
    send_queue_release(&self->out);
    heap_totals_release(&self->heaps);
    frame_stats_release(&self->frames);
}

#define AT(member) offsetof(clickhouse_sink, member)

static const yprof_option options[] = {
    {"url", YPROF_OPT_TEXT, NULL, AT(settings.url),
     "the server's HTTP address (required); YPROF_CLICKHOUSE_USER and YPROF_CLICKHOUSE_PASSWORD "
     "log in"},
    {"database", YPROF_OPT_TEXT, "yprof", AT(settings.database), "where the tables are"},
    {"service", YPROF_OPT_TEXT, "", AT(labels.service), "a label for every row"},
    {"version", YPROF_OPT_TEXT, "", AT(labels.version), "a label for every row"},
    {"host", YPROF_OPT_TEXT, NULL, AT(labels.host), "a label for every row; this machine's name"},
    {"interval", YPROF_OPT_TIME, "1min", AT(interval), "the time between readings"},
    {"timeout", YPROF_OPT_TIME, "10s", AT(settings.timeout),
     "for one request, and at the end for a server that takes nothing"},
    {"queue", YPROF_OPT_BYTES, "16MiB", AT(queue),
     "compressed rows to hold for a slow server; past that, intervals merge"},
    {"depth", YPROF_OPT_INT, "32", AT(depth),
     "functions to send of each stack, from its site outward; 0 for all"},
    {"ca_file", YPROF_OPT_TEXT, NULL, AT(settings.ca_file),
     "a PEM file of the authorities to trust for https"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "clickhouse",
    .summary = "Totals by stack and frame statistics, sent to ClickHouse at an interval",
    .state_size = sizeof(clickhouse_sink),
    .options = options,
    .open = sink_open,
    .close = sink_close,
    .sink = &(const yprof_sink){.size = sizeof(yprof_sink),
                                .start = sink_start,
                                .write = sink_write,
                                .stop = sink_stop},
};
