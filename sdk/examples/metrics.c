/* A batch sink: keeps a file of Prometheus metrics current, for node_exporter's textfile collector.
 *
 *     yprof record --sink ./metrics.so --set metrics.path=server.prom -- ./server
 */
#include <errno.h>
#include <inttypes.h>
#include <yprof/plugin.h>

typedef struct metrics {
    const char *path;
    int64_t interval;
    const yprof_host *host;
    yprof_totals heap; /* the sum over all stacks */
    int64_t rows;
} metrics;

static void add_stack(void *context, yprof_names *names, const yprof_totals *stack)
{
    (void)names;
    yprof_totals *sum = context;
    if (strcmp(stack->heap, "malloc") == 0) {
        sum->allocations += stack->allocations;
        sum->live_bytes += stack->live_bytes;
    }
}

/* The collector must never see half a file, hence the rename. */
static bool publish(void *state, yprof_error *error)
{
    metrics *self = state;
    self->heap = (yprof_totals){0};
    self->host->totals(self->host, add_stack, &self->heap);

    char partial[4096];
    snprintf(partial, sizeof partial, "%s.partial", self->path);
    FILE *file = fopen(partial, "we");
    if (!file)
        return yprof_fail(error, "open %s: %s", partial, strerror(errno));
    fprintf(file, "yprof_allocations_total %" PRId64 "\n", self->heap.allocations);
    fprintf(file, "yprof_live_bytes %" PRId64 "\n", self->heap.live_bytes);
    fprintf(file, "yprof_rows_total %" PRId64 "\n", self->rows);
    return (fclose(file) == 0 && rename(partial, self->path) == 0) ||
           yprof_fail(error, "write %s: %s", self->path, strerror(errno));
}

static bool count_rows(void *state, const yprof_batch *batch, yprof_error *error)
{
    (void)error;
    metrics *self = state;
    self->rows += (int64_t)batch->rows;
    return true;
}

static bool start(void *state, yprof_error *error)
{
    const metrics *self = state;
    self->host->every(self->host, self->interval, publish);
    return publish(state, error);
}

static bool open_metrics(void *state, const yprof_host *host, yprof_error *error)
{
    metrics *self = state;
    self->host = host;
    return self->interval > 0 || yprof_fail(error, "the interval must be above 0");
}

static const yprof_option options[] = {
    {"path", YPROF_OPT_TEXT, "yprof.prom", offsetof(metrics, path), "the file to keep", NULL},
    {"interval", YPROF_OPT_TIME, "5s", offsetof(metrics, interval), "between updates", NULL},
    {0},
};

static const yprof_sink sink = {
    .size = sizeof sink, .start = start, .write = count_rows, .stop = publish};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "metrics",
    .summary = "Allocations and live bytes as Prometheus metrics",
    .state_size = sizeof(metrics),
    .options = options,
    .open = open_metrics,
    .sink = &sink,
};
