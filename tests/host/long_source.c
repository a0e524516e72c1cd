/* An import long enough for the host's threads. Each step allocates a thousand blocks of 10 bytes
 * and frees half. Now and then it uses another heap, a new name, the totals or a table. */
#include <dirent.h>
#include <yprof/support/rows.h>

enum { STEPS = 600, BLOCKS = 1000 };

typedef struct long_source {
    const yprof_host *host;
    const char *path;
    int64_t fail_at, step;
    yprof_heap *heaps[2];
    yprof_table *progress;
    uint32_t thread, stack, type;
} long_source;

static const yprof_column columns[] = {
    {"step", YPROF_INT}, {"counted", YPROF_INT}, {"threads", YPROF_INT}};

static bool start(void *state, yprof_error *error)
{
    long_source *self = state;
    const yprof_host *host = self->host;
    self->heaps[0] = host->heap(host, &(yprof_heap_info){"usual"});
    self->heaps[1] = host->heap(host, &(yprof_heap_info){"rare"});
    self->thread = host->begin_process(host, "long", 0);
    self->progress = host->table(host, "progress", columns, YPROF_COUNT(columns), error);
    return self->progress;
}

static void add_allocations(void *context, yprof_names *names, const yprof_totals *totals)
{
    (void)names;
    *(yprof_cell *)context += totals->allocations;
}

static yprof_cell count_threads(void)
{
    yprof_cell count = 0;
    DIR *folder = yprof_allocated(opendir("/proc/self/task"));
    for (const struct dirent *each = NULL; (each = readdir(folder));)
        count += each->d_name[0] != '.';
    closedir(folder);
    return count;
}

static void add_blocks(long_source *self)
{
    yprof_heap_event events[BLOCKS + BLOCKS / 2];
    const uint64_t first_key = (uint64_t)self->step * BLOCKS * 16;
    for (size_t i = 0; i < YPROF_COUNT(events); i++)
        events[i] = (yprof_heap_event){self->step,   first_key + i % BLOCKS * 16,
                                       10,           i < BLOCKS ? YPROF_ALLOCATED : YPROF_FREED,
                                       self->thread, self->stack,
                                       self->type};
    self->host->heap_events(self->heaps[self->step % 20 == 7], events, YPROF_COUNT(events));
}

static bool read_step(void *state, yprof_progress *progress, yprof_error *error)
{
    long_source *self = state;
    const yprof_host *host = self->host;
    if (self->step % 30 == 0) {
        char name[32];
        snprintf(name, sizeof name, "name%d", (int)self->step);
        self->type = host->string(host, name, strlen(name));
        self->stack = host->stack(host, 0, &(yprof_frame){name});
    }
    add_blocks(self);
    *progress = (yprof_progress){(uint64_t)++self->step, STEPS};
    if (self->step == self->fail_at)
        return yprof_fail(error, "it fails here");
    if (self->step % 25 == 0) {
        yprof_cell row[] = {self->step, YPROF_NIL, count_threads()};
        if (self->step % 50 == 0) {
            row[1] = 0;
            host->totals(host, add_allocations, &row[1]);
        }
        host->append(self->progress, row, 1);
    }
    if (self->step == STEPS)
        host->end_process(host, self->thread, STEPS, true);
    return true;
}

static const yprof_option options[] = {
    {"path", YPROF_OPT_TEXT, NULL, offsetof(long_source, path), "unused"},
    {"fail_at", YPROF_OPT_INT, "0", offsetof(long_source, fail_at), "fail after this many steps"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "long_source",
    .summary = "Makes up many blocks",
    .state_size = sizeof(long_source),
    .options = options,
    .open = yprof_keep_host,
    .source =
        &(const yprof_source){.size = sizeof(yprof_source), .start = start, .read = read_step},
};
