/* Samples each process's resident memory and title from /proc. yprof's rings are left out. */
#include <time.h>
#include <yprof/plugin.h>

#include "titles.h"
#include "tree_total.h"

enum { MIN_INTERVAL = 1000000 };

/* Reading /proc for hundreds of sleeping processes would be most of the host's work. So a process
 * is sampled only until it has used no CPU time for IDLE_AFTER ticks. Idle ones take turns: at each
 * tick one is sampled, for what the kernel has reclaimed, and one has its CPU clock read for each
 * CLOCK_PERIOD nanoseconds of the interval. */
enum { IDLE_AFTER = 10, CLOCK_PERIOD = 625000 };

/* The kernel's counts and the estimate of the rings are no finer than this. */
enum { NOISE_BYTES = 1 << 20 };

typedef struct sampled_image {
    uint32_t image;
    uint32_t thread;
    int64_t pid;
    int64_t resident, anonymous; /* as last stored */
    int64_t highest;             /* by the kernel's account, with the rings */
    uint32_t samples;
    title_watch title;
    clockid_t clock;
    int64_t cpu_time;
    uint32_t quiet_ticks;
} sampled_image;

typedef struct proc_source {
    int64_t interval;
    const yprof_host *host;
    yprof_table *counters, *totals, *titles;
    uint32_t resident_name, anonymous_name;
    YPROF_ARRAY(sampled_image) images;
    size_t next_clock, next_sample; /* whose turn it is */
    tree_total tree;
    int64_t total; /* as last stored */
} proc_source;

static void store_counter(const proc_source *self, const sampled_image *image, uint32_t name,
                          int64_t time, int64_t *last, int64_t bytes)
{
    if (bytes != *last)
        self->host->append(self->counters, (yprof_cell[]){name, time, bytes, image->thread}, 1);
    *last = bytes;
}

/* `extra` is memory that has come and gone since the last sample. */
static void store_total(proc_source *self, int64_t time, int64_t extra)
{
    const int64_t bytes = tree_total_bytes(&self->tree) + extra;
    if (bytes != self->total)
        self->host->append(self->totals, (yprof_cell[]){time, bytes}, 1);
    self->total = bytes;
}

static void store_status(proc_source *self, sampled_image *image, process_status status)
{
    const int64_t time = self->host->now(self->host);
    int64_t ring_bytes = self->host->ring_bytes(self->host, image->pid);
    if (status.bytes[SHARED] - ring_bytes < NOISE_BYTES)
        ring_bytes = status.bytes[SHARED];
    status.bytes[SHARED] -= ring_bytes;
    tree_total_update(&self->tree, image->image, status.bytes, ring_bytes);

    /* A peak between two samples is stored just before the second. */
    const int64_t resident = all_kinds(status.bytes);
    const int64_t missed = status.highest - ring_bytes;
    if (status.highest > image->highest && missed - resident > NOISE_BYTES) {
        store_counter(self, image, self->resident_name, time - 1, &image->resident, missed);
        store_total(self, time - 1, missed - resident);
    }
    image->highest = YPROF_MAX(image->highest, status.highest);
    store_counter(self, image, self->resident_name, time, &image->resident, resident);
    store_counter(self, image, self->anonymous_name, time, &image->anonymous,
                  status.bytes[ANONYMOUS]);
}

static void store_title(const proc_source *self, sampled_image *image, const char *name)
{
    const yprof_host *host = self->host;
    const char *title = title_watch_check(&image->title, image->pid, name);
    if (!title)
        return;
    const yprof_cell row[] = {host->string(host, title, strlen(title)), host->now(host),
                              image->thread};
    host->append(self->titles, row, 1);
}

/* A title is mostly set early, so it is read ever more seldom, and when the process comes to rest.
 */
static void sample(proc_source *self, sampled_image *image, bool at_rest)
{
    process_status status;
    if (!read_status(image->pid, &status))
        return;
    store_status(self, image, status);
    image->samples++;
    if (at_rest || (image->samples & (image->samples - 1)) == 0)
        store_title(self, image, status.name);
}

/* A process whose clock cannot be read never counts as idle. */
static void check_activity(sampled_image *image)
{
    struct timespec used;
    const int64_t cpu_time = image->clock && clock_gettime(image->clock, &used) == 0
                                 ? used.tv_sec * 1000000000 + used.tv_nsec
                                 : image->cpu_time + 1;
    if (cpu_time != image->cpu_time)
        image->quiet_ticks = 0;
    image->cpu_time = cpu_time;
}

static bool sample_all(void *state, yprof_error *error)
{
    (void)error;
    proc_source *self = state;
    sampled_image *images = self->images.items;
    const size_t count = self->images.count;
    for (size_t i = 0; i < YPROF_MIN(count, (size_t)self->interval / CLOCK_PERIOD); i++)
        check_activity(&images[self->next_clock++ % count]);
    const size_t turn = count ? self->next_sample++ % count : 0;
    bool some_run = false;
    for (size_t i = 0; i < count; i++) {
        if (images[i].quiet_ticks == IDLE_AFTER - 1)
            check_activity(&images[i]);
        some_run |= images[i].quiet_ticks < IDLE_AFTER;
        if (images[i].quiet_ticks < IDLE_AFTER || i == turn)
            sample(self, &images[i], images[i].quiet_ticks == IDLE_AFTER - 1);
        images[i].quiet_ticks += images[i].quiet_ticks < IDLE_AFTER;
    }
    tree_total_tick(&self->tree, self->host->now(self->host), some_run);
    store_total(self, self->host->now(self->host), 0);
    return true;
}

static bool proc_open(void *state, const yprof_host *host, yprof_error *error)
{
    proc_source *self = state;
    self->host = host;
    return self->interval >= MIN_INTERVAL || yprof_fail(error, "interval must be at least 1ms");
}

static bool declare_tables(proc_source *self, yprof_error *error)
{
    static const yprof_column counter[] = {{"name", YPROF_STRING, .flags = YPROF_LABEL},
                                           {"time", YPROF_INT, YPROF_UNIT_TIME},
                                           {"value", YPROF_INT, YPROF_UNIT_BYTES, YPROF_VALUE},
                                           {"thread", YPROF_THREAD}};
    static const yprof_column total[] = {{"time", YPROF_INT, YPROF_UNIT_TIME},
                                         {"value", YPROF_INT, YPROF_UNIT_BYTES, YPROF_VALUE}};
    static const yprof_column title[] = {{"title", YPROF_STRING, .flags = YPROF_LABEL},
                                         {"time", YPROF_INT, YPROF_UNIT_TIME},
                                         {"thread", YPROF_THREAD}};
    static const yprof_table_info tables[] = {
        {sizeof *tables, "counters", counter, YPROF_COUNT(counter), YPROF_TABLE_COUNTER},
        {sizeof *tables, "total_resident", total, YPROF_COUNT(total), YPROF_TABLE_COUNTER},
        {sizeof *tables, "titles", title, YPROF_COUNT(title), YPROF_TABLE_INSTANTS},
    };
    yprof_table **handles[] = {&self->counters, &self->totals, &self->titles};
    for (size_t i = 0; i < YPROF_COUNT(tables); i++) {
        *handles[i] = self->host->declare(self->host, &tables[i], error);
        if (!*handles[i])
            return false;
    }
    return true;
}

static bool proc_start(void *state, yprof_error *error)
{
    proc_source *self = state;
    const yprof_host *host = self->host;
    self->resident_name = host->string(host, "resident", strlen("resident"));
    self->anonymous_name = host->string(host, "anonymous", strlen("anonymous"));
    host->every(host, self->interval, sample_all);
    return declare_tables(self, error);
}

static bool proc_image_began(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    proc_source *self = state;
    process_status status;
    if (!read_status(image->pid, &status))
        status = (process_status){0};
    const process_origin origin = read_origin(image->pid);
    /* An earlier peak, as before attaching, is not the trace's. */
    YPROF_PUSH(&self->images, {image->id, image->thread, image->pid, .highest = status.highest});
    sampled_image *added = &YPROF_LAST(&self->images);
    clock_getcpuclockid((pid_t)image->pid, &added->clock);
    title_watch_open(&added->title, image->pid, status.name, origin.stack_start);
    tree_total_add(&self->tree, image->id, image->pid, origin.forked ? status.bytes[ANONYMOUS] : 0);
    store_status(self, added, status);
    if (self->images.count == 1)
        store_total(self, self->host->now(self->host), 0);
    return true;
}

static sampled_image *find_image(const proc_source *self, const yprof_image *image)
{
    YPROF_EACH (each, &self->images)
        if (each->image == image->id)
            return each;
    return NULL;
}

/* So a run that is shorter than the interval has its peak too. */
static bool proc_image_paused(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    proc_source *self = state;
    sampled_image *paused = find_image(self, image);
    if (paused) {
        sample(self, paused, true);
        store_total(self, self->host->now(self->host), 0);
    }
    return true;
}

static bool proc_image_ended(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    proc_source *self = state;
    sampled_image *ended = find_image(self, image);
    if (ended) {
        title_watch_close(&ended->title);
        *ended = self->images.items[--self->images.count];
        tree_total_remove(&self->tree, image->id);
    }
    return true;
}

static void proc_close(void *state)
{
    proc_source *self = state;
    YPROF_EACH (image, &self->images)
        title_watch_close(&image->title);
    YPROF_RELEASE(&self->images);
    tree_total_release(&self->tree);
}

static const yprof_option options[] = {
    {"interval", YPROF_OPT_TIME, "10ms", offsetof(proc_source, interval),
     "the time between samples; only changes are stored"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "proc",
    .summary = "Resident memory of each process over time",
    .state_size = sizeof(proc_source),
    .options = options,
    .open = proc_open,
    .close = proc_close,
    .source = &(const yprof_source){.size = sizeof(yprof_source),
                                    .start = proc_start,
                                    .image_began = proc_image_began,
                                    .image_ended = proc_image_ended,
                                    .tables = (const char *const[]){"counters", "total_resident",
                                                                    "titles", NULL},
                                    .image_paused = proc_image_paused},
};
