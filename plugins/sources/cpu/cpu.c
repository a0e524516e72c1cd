/* The `cpu` source: stack samples of every running thread, each with the CPU time it stands for. */
#include <inttypes.h>
#include <time.h>
#include <yprof/plugin.h>
#include <yprof/support/map.h>

#include "events.h"
#include "silence.h"

#define MIN_INTERVAL INT64_C(100000)
#define SECOND INT64_C(1000000000)
#define POLL_INTERVAL (SECOND / 10)
/* The program can write anything into a sample, and sums of them must not overflow. */
#define MAX_AMOUNT (86400 * SECOND)

typedef struct cpu_source {
    int64_t interval;
    bool perf_events;
    const yprof_host *host;
    yprof_table *table;
    uint32_t own_stack, unsampled_stack;
    yprof_map last_stacks;  /* by thread, while it lives; the high half has its CPU time */
    yprof_map brief_stacks; /* by origin: that of the latest brief thread to end */
    perf_events events;
    silence_watch silence;
    int64_t max_silence; /* more CPU time than this with no sample is no chance */
    uint64_t max_brief;  /* a thread with more CPU time than this is sure to be sampled */
    bool reported_silence;
} cpu_source;

static const yprof_column columns[] = {
    {"time", YPROF_INT, YPROF_UNIT_TIME},
    {"duration", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT | YPROF_VALUE},
    {"preempted", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
    {"stalled", YPROF_INT, YPROF_UNIT_DURATION, YPROF_AMOUNT},
    {"own", YPROF_BOOL},
    {"estimated", YPROF_BOOL},
    {"stack", YPROF_STACK},
    {"thread", YPROF_THREAD},
};

static int64_t amount(int64_t sent)
{
    return sent >= 0 && sent <= MAX_AMOUNT ? sent : 0;
}

static bool check_silence(cpu_source *self, int64_t cpu_time)
{
    if (cpu_time <= self->max_silence)
        return true;
    if (!self->reported_silence)
        self->host->incomplete(
            self->host,
            "a program used CPU time that could not be sampled: it is sandboxed, "
            "or manages its threads or signals without the C library",
            0);
    self->reported_silence = true;
    return false;
}

/* A thread that ended before any tick found it did what others like it did. A tick is as likely to
 * fall in one moment as in another, so their samples stand for it without bias. A long thread is
 * not like it, even from the same origin: all of C++'s threads start in one function. */
static uint32_t stack_of(cpu_source *self, const yprof_record *record, const cpu_sample *sample)
{
    const uint64_t before = yprof_map_get(&self->last_stacks, record->thread);
    const uint64_t used =
        YPROF_MIN((before >> 32) + (uint64_t)amount(sample->duration), UINT32_MAX);
    if (!(sample->flags & SAMPLE_LAST)) {
        const uint32_t stack = record->stack ?: self->unsampled_stack;
        *yprof_map_slot(&self->last_stacks, record->thread) = used << 32 | stack;
        return stack;
    }
    const uint64_t last = yprof_map_remove(&self->last_stacks, record->thread);
    if (!check_silence(self, sample->duration))
        return self->unsampled_stack;
    if (last && used <= self->max_brief)
        *yprof_map_slot(&self->brief_stacks, sample->origin) = last;
    const uint32_t stack = (uint32_t)(last ?: yprof_map_get(&self->brief_stacks, sample->origin));
    return stack ?: self->unsampled_stack;
}

static bool on_sample(void *state, const yprof_record *record, yprof_error *error)
{
    (void)error;
    cpu_source *self = state;
    if (record->size != sizeof(cpu_sample))
        return true;
    const cpu_sample *sample = record->data;
    if (sample->own || sample->stalled) {
        const int64_t time = YPROF_MAX(record->time - amount(sample->own_age), 0);
        const yprof_cell own[] = {time,
                                  amount(sample->own),
                                  0,
                                  amount(sample->stalled),
                                  true,
                                  false,
                                  self->own_stack,
                                  record->thread};
        self->host->append(self->table, own, 1);
    }
    const yprof_cell row[] = {record->time,
                              amount(sample->duration),
                              amount(sample->preempted),
                              0,
                              false,
                              (sample->flags & SAMPLE_LAST) != 0,
                              stack_of(self, record, sample),
                              record->thread};
    if (sample->duration)
        self->host->append(self->table, row, 1);
    silence_break(&self->silence, record->image);
    events_on_sample(&self->events, record, sample);
    return true;
}

static bool poll_processes(void *state, yprof_error *error)
{
    (void)error;
    cpu_source *self = state;
    events_close_idle(&self->events, self->host->now(self->host));
    silence_poll(&self->silence);
    return true;
}

static bool image_began(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    silence_add(&((cpu_source *)state)->silence, image);
    return true;
}

static bool image_ended(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    cpu_source *self = state;
    check_silence(self, silence_remove(&self->silence, image->id));
    return true;
}

static bool open_source(void *state, const yprof_host *host, yprof_error *error)
{
    cpu_source *self = state;
    self->host = host;
    return (self->interval >= MIN_INTERVAL && self->interval <= SECOND) ||
           yprof_fail(error, "interval must be between 100us and 1s");
}

static void share_number(const yprof_host *host, const char *key, int64_t number)
{
    char *text = yprof_format("%" PRId64, number);
    host->share(host, key, text);
    free(text);
}

static uint32_t pseudo_stack(const yprof_host *host, const char *name)
{
    return host->stack(host, 0, &(yprof_frame){.function = name, .file = "", .module = ""});
}

static bool start(void *state, yprof_error *error)
{
    static const yprof_table_info table = {
        sizeof table,     "cpu",        columns, YPROF_COUNT(columns), YPROF_TABLE_INSTANTS,
        YPROF_PER_THREAD, "CPU samples"};
    cpu_source *self = state;
    const yprof_host *host = self->host;
    if (!host->can_hook(host)) {
        host->warn(host, "records nothing here: it needs x86-64, and a kernel that lets a process "
                         "change its code");
        return true;
    }
    struct timespec tick; /* the coarse clock moves once a tick */
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    share_number(host, SETTING_INTERVAL, self->interval);
    share_number(host, SETTING_TICK, tick.tv_nsec);
    if (self->perf_events)
        events_start(&self->events, event_period(self->interval, tick.tv_nsec));
    const int64_t period = YPROF_MAX(self->interval, tick.tv_nsec);
    self->max_silence = 50 * period;
    self->max_brief = (uint64_t)(2 * period);
    host->every(host, POLL_INTERVAL, poll_processes);
    self->own_stack = pseudo_stack(host, "[yprof]");
    self->unsampled_stack = pseudo_stack(host, "[unsampled]");
    host->listen(host, CPU_CHANNEL, on_sample);
    host->preload(host, host->beside(host, "libyprof_cpu.so"));
    self->table = host->declare(host, &table, error);
    return self->table;
}

static bool stop(void *state, yprof_error *error)
{
    (void)error;
    events_stop(&((cpu_source *)state)->events);
    return true;
}

static void close_source(void *state)
{
    cpu_source *self = state;
    events_stop(&self->events);
    silence_release(&self->silence);
    yprof_map_release(&self->last_stacks);
    yprof_map_release(&self->brief_stacks);
}

static const yprof_option options[] = {
    {"interval", YPROF_OPT_TIME, "1ms", offsetof(cpu_source, interval),
     "a thread's CPU time between samples; without perf events, at least the scheduler's tick"},
    {"perf_events", YPROF_OPT_BOOL, "true", offsetof(cpu_source, perf_events),
     "sample between the scheduler's ticks too, where the kernel allows it"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "cpu",
    .summary = "Stack samples of every running thread, weighed by CPU time",
    .state_size = sizeof(cpu_source),
    .options = options,
    .open = open_source,
    .close = close_source,
    .source = &(const yprof_source){.size = sizeof(yprof_source),
                                    .start = start,
                                    .image_began = image_began,
                                    .image_ended = image_ended,
                                    .stop = stop,
                                    .tables = (const char *const[]){"cpu", NULL}},
};
