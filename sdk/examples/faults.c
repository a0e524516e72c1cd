/* A source: the page faults of the whole machine over time, as the table `faults`. It shows whether
 * a slow stretch of the program came with paging.
 *
 *     yprof record -o run.yprof --source malloc,./faults.so -- PROGRAM
 *     yprof query run.yprof 'trace.faults:top(5, "major")'
 */
#include <errno.h>
#include <stdlib.h>
#include <yprof/plugin.h>

typedef struct faults {
    int64_t interval;
    const yprof_host *host;
    yprof_table *table;
    int64_t time, all, major; /* at the last sample */
} faults;

static bool read_counters(faults *self, yprof_error *error)
{
    FILE *file = fopen("/proc/vmstat", "re");
    if (!file)
        return yprof_fail(error, "open /proc/vmstat: %s", strerror(errno));
    for (char line[128]; fgets(line, sizeof line, file);) {
        if (strncmp(line, "pgfault ", 8) == 0)
            self->all = strtoll(line + 8, NULL, 10);
        else if (strncmp(line, "pgmajfault ", 11) == 0)
            self->major = strtoll(line + 11, NULL, 10);
    }
    fclose(file);
    self->time = self->host->now(self->host);
    return true;
}

static bool sample(void *state, yprof_error *error)
{
    faults *self = state;
    const faults before = *self;
    if (!read_counters(self, error))
        return false;
    const yprof_cell row[] = {before.time, self->time - before.time, self->all - before.all,
                              self->major - before.major};
    self->host->append(self->table, row, 1);
    return true;
}

static bool start(void *state, yprof_error *error)
{
    /* With `time` and `duration`, the rows are intervals for trace.allocs:during(...). */
    static const yprof_column columns[] = {
        {"time", YPROF_INT, YPROF_UNIT_TIME, 0},
        {"duration", YPROF_INT, YPROF_UNIT_DURATION, 0},
        {"all", YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT},
        {"major", YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT},
    };
    faults *self = state;
    self->table = self->host->table(self->host, "faults", columns, 4, error);
    self->host->every(self->host, self->interval, sample);
    return self->table && read_counters(self, error);
}

static bool open_faults(void *state, const yprof_host *host, yprof_error *error)
{
    faults *self = state;
    self->host = host;
    return self->interval > 0 || yprof_fail(error, "the interval must be above 0");
}

static const yprof_option options[] = {
    {"interval", YPROF_OPT_TIME, "50ms", offsetof(faults, interval), "between samples", NULL},
    {0},
};

static const yprof_source source = {.size = sizeof source, .start = start, .stop = sample};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "faults",
    .summary = "The machine's page faults over time",
    .state_size = sizeof(faults),
    .options = options,
    .open = open_faults,
    .source = &source,
};
