/* Samples each process's resident memory from /proc. */
#include <fcntl.h>
#include <inttypes.h>
#include <time.h>
#include <unistd.h>
#include <yprof/plugin.h>
#include <yprof/support/array.h>

enum { MIN_INTERVAL = 1000000 };

/* Reading /proc for hundreds of sleeping processes would be most of the host's work. So a process
 * is sampled only until it has used no CPU time for IDLE_AFTER ticks. Idle ones take turns: at each
 * tick one is sampled, for what the kernel has reclaimed, and one has its CPU clock read for each
 * CLOCK_PERIOD nanoseconds of the interval. */
enum { IDLE_AFTER = 10, CLOCK_PERIOD = 625000 };

/* All resident memory, and the part that no file backs, which holds the heaps. */
enum { RESIDENT, ANONYMOUS, COUNTERS };

typedef struct sampled_image {
    uint32_t image;
    uint32_t thread;
    int64_t pid;
    int64_t last[COUNTERS];
    clockid_t clock;
    int64_t cpu_time;
    uint32_t quiet_ticks;
} sampled_image;

typedef struct proc_source {
    int64_t interval;
    const yprof_host *host;
    yprof_table *counters;
    uint32_t names[COUNTERS];
    YPROF_ARRAY(sampled_image) images;
    size_t next_clock, next_sample; /* whose turn it is */
} proc_source;

/* False once the process has released its memory. */
static bool read_counters(int64_t pid, int64_t bytes[COUNTERS])
{
    char text[160];
    snprintf(text, sizeof text, "/proc/%" PRId64 "/statm", pid);
    const int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[YPROF_MAX(length, 0)] = '\0';
    char *rest = text + strcspn(text, " "); /* past the virtual size */
    const int64_t resident = strtoll(rest, &rest, 10);
    const int64_t shared = strtoll(rest, NULL, 10);
    bytes[RESIDENT] = resident * getpagesize();
    bytes[ANONYMOUS] = (resident - shared) * getpagesize();
    return resident > 0;
}

static void sample(const proc_source *self, sampled_image *image)
{
    int64_t bytes[COUNTERS];
    if (!read_counters(image->pid, bytes))
        return;
    const int64_t time = self->host->now(self->host);
    for (int counter = 0; counter < COUNTERS; counter++) {
        const yprof_cell row[] = {self->names[counter], time, bytes[counter], image->thread};
        if (bytes[counter] != image->last[counter])
            self->host->append(self->counters, row, 1);
        image->last[counter] = bytes[counter];
    }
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
    for (size_t i = 0; i < count; i++) {
        if (images[i].quiet_ticks == IDLE_AFTER - 1)
            check_activity(&images[i]);
        if (images[i].quiet_ticks < IDLE_AFTER || i == turn)
            sample(self, &images[i]);
        images[i].quiet_ticks += images[i].quiet_ticks < IDLE_AFTER;
    }
    return true;
}

static bool proc_open(void *state, const yprof_host *host, yprof_error *error)
{
    proc_source *self = state;
    self->host = host;
    return self->interval >= MIN_INTERVAL || yprof_fail(error, "interval must be at least 1ms");
}

static bool proc_start(void *state, yprof_error *error)
{
    static const char *const names[COUNTERS] = {"resident", "anonymous"};
    static const yprof_column columns[] = {{"name", YPROF_STRING, .flags = YPROF_LABEL},
                                           {"time", YPROF_INT, YPROF_UNIT_TIME},
                                           {"value", YPROF_INT, YPROF_UNIT_BYTES, YPROF_VALUE},
                                           {"thread", YPROF_THREAD}};
    static const yprof_table_info table = {sizeof table, "counters", columns, YPROF_COUNT(columns),
                                           YPROF_TABLE_COUNTER};
    proc_source *self = state;
    const yprof_host *host = self->host;
    for (int counter = 0; counter < COUNTERS; counter++)
        self->names[counter] = host->string(host, names[counter], strlen(names[counter]));
    host->every(host, self->interval, sample_all);
    self->counters = host->declare(host, &table, error);
    return self->counters;
}

static bool proc_image_began(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    proc_source *self = state;
    YPROF_PUSH(&self->images, {image->id, image->thread, image->pid});
    clock_getcpuclockid((pid_t)image->pid, &YPROF_LAST(&self->images).clock);
    sample(self, &YPROF_LAST(&self->images));
    return true;
}

static bool proc_image_ended(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    proc_source *self = state;
    YPROF_EACH (each, &self->images)
        if (each->image == image->id)
            *each = self->images.items[--self->images.count];
    return true;
}

static void proc_close(void *state)
{
    YPROF_RELEASE(&((proc_source *)state)->images);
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
                                    .tables = (const char *const[]){"counters", NULL}},
};
