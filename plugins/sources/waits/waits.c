/* The `waits` source. The hooks send each wait when it ends; this makes the rows, and ends the
 * waits that are still going on when their process or the recording does. */
#include <inttypes.h>
#include <sys/uio.h>
#include <unistd.h>
#include <yprof/plugin.h>
#include <yprof/support/array.h>
#include <yprof/support/map.h>
#include <yprof/waits.h>

#include "wire.h"

enum { MIN_THRESHOLD = 1000, WATCH_INTERVAL = 100000000 };
#define MAX_THRESHOLD (INT64_C(3600) * 1000000000)

/* A thread that is in a call, or whose calls may come unannounced. */
typedef struct followed_thread {
    uint32_t thread, image;
    pid_t pid;
    const current_call *watch;
    uint64_t owner;

    bool in_call, announced;
    int64_t start;
    uint32_t stack;
    int32_t waker;
    call_name name;
} followed_thread;

typedef struct waits_source {
    int64_t threshold;
    const yprof_host *host;
    yprof_table *table;
    YPROF_ARRAY(followed_thread) threads;
    yprof_map positions; /* by thread, from 1 */
} waits_source;

static followed_thread *follow(waits_source *self, const yprof_record *record)
{
    uint64_t *position = yprof_map_slot(&self->positions, record->thread);
    if (!*position) {
        YPROF_PUSH(&self->threads, {record->thread, record->image, (pid_t)record->pid});
        *position = self->threads.count;
    }
    return &self->threads.items[*position - 1];
}

static void forget(waits_source *self, followed_thread *thread)
{
    const uint64_t position = yprof_map_remove(&self->positions, thread->thread);
    *thread = self->threads.items[--self->threads.count];
    if (position <= self->threads.count)
        *yprof_map_slot(&self->positions, thread->thread) = position;
}

static void append_wait(const waits_source *self, const followed_thread *wait, int64_t duration,
                        int64_t cpu_time, bool unfinished)
{
    call_name name = wait->name;
    name.call[sizeof name.call - 1] = name.kind[sizeof name.kind - 1] = '\0';
    const yprof_wait row = {.time = wait->start,
                            .duration = duration,
                            .call = name.call,
                            .kind = name.kind,
                            .cpu_time = cpu_time < 0 ? YPROF_NIL : cpu_time,
                            .waker = wait->waker,
                            .unfinished = unfinished,
                            .stack = wait->stack,
                            .thread = wait->thread};
    yprof_waits_append(self->host, self->table, &row);
}

/* ---- Records ---- */

static void handle_began(followed_thread *thread, const yprof_record *record)
{
    const wait_began *began = record->data;
    thread->watch = began->watch;
    thread->owner = began->owner;
    thread->in_call = thread->announced = true;
    thread->start = record->time;
    thread->stack = record->stack;
    thread->waker = began->waker;
    thread->name = began->name;
}

static bool handle_ended(const waits_source *self, followed_thread *thread,
                         const yprof_record *record)
{
    const wait_ended *ended = record->data;
    if (ended->start < 0 || ended->duration < 0 || ended->duration > INT64_MAX / 2 - ended->start)
        return false;
    if (!ended->announced || !thread->announced) {
        thread->stack = record->stack;
        thread->waker = 0;
    }
    thread->name = ended->name;
    /* A time namespace shifts the program's clock, but not the record's time. */
    thread->start = self->host->from_monotonic(self->host, ended->start);
    if (llabs(thread->start + ended->duration - record->time) > WATCH_INTERVAL * 5)
        thread->start = record->time - ended->duration;
    thread->start = YPROF_MAX(thread->start, 0);
    append_wait(self, thread, ended->duration, ended->cpu_time, false);
    return true;
}

static bool handle_record(void *state, const yprof_record *record, yprof_error *error)
{
    (void)error;
    waits_source *self = state;
    followed_thread *thread = follow(self, record);
    const uint32_t type = record->size >= sizeof type ? *(const uint32_t *)record->data : 0;
    if (type == WAIT_BEGAN && record->size == sizeof(wait_began)) {
        handle_began(thread, record);
        return true;
    }
    if (type != NO_WAIT && !(type == WAIT_ENDED && record->size == sizeof(wait_ended) &&
                             handle_ended(self, thread, record)))
        self->host->incomplete(self->host, "the program damaged a record of its waits", 1);
    thread->in_call = thread->announced = false;
    if (!thread->watch)
        forget(self, thread);
    return true;
}

/* ---- Calls that were not announced ---- */

/* It may stop at the end of a page, which no text crosses without the next being mapped. */
static size_t read_memory(pid_t pid, const void *address, void *bytes, size_t size)
{
    const size_t first = YPROF_MIN(size, getpagesize() - (uintptr_t)address % getpagesize());
    const struct iovec remote[] = {{(void *)address, first},
                                   {(char *)address + first, size - first}};
    return (size_t)YPROF_MAX(process_vm_readv(pid, &(struct iovec){bytes, size}, 1, remote, 2, 0),
                             0);
}

/* A call that has lasted the threshold ends with a record, so none that is noted here stays open
 * for good. */
static void look_at(const waits_source *self, followed_thread *thread)
{
    const yprof_host *host = self->host;
    const int64_t now = host->now(host);
    current_call seen;
    if (read_memory(thread->pid, thread->watch, &seen, sizeof seen) != sizeof seen ||
        seen.owner != thread->owner) {
        thread->watch = NULL;
        return;
    }
    const int64_t start = host->from_monotonic(host, YPROF_MAX(seen.not_before, 0));
    thread->in_call = seen.caller && start >= 0 && now - start > WATCH_INTERVAL / 10;
    if (!thread->in_call)
        return;
    thread->start = start;
    thread->stack = thread->waker = 0;
    thread->name = (call_name){0};
    read_memory(thread->pid, seen.call, thread->name.call, sizeof thread->name.call - 1);
    read_memory(thread->pid, seen.kind, thread->name.kind, sizeof thread->name.kind - 1);
}

static bool watch_threads(void *state, yprof_error *error)
{
    (void)error;
    waits_source *self = state;
    for (size_t i = self->threads.count; i-- > 0;) {
        followed_thread *thread = &self->threads.items[i];
        if (thread->watch && !thread->announced)
            look_at(self, thread);
        if (!thread->watch && !thread->in_call)
            forget(self, thread);
    }
    return true;
}

/* ---- The source ---- */

static void cut_short(waits_source *self, followed_thread *thread, int64_t time)
{
    if (thread->in_call && time - thread->start >= self->threshold)
        append_wait(self, thread, time - thread->start, -1, true);
    forget(self, thread);
}

static bool image_ended(void *state, const yprof_image *image, yprof_error *error)
{
    (void)error;
    waits_source *self = state;
    for (size_t i = self->threads.count; i-- > 0;)
        if (self->threads.items[i].image == image->id)
            cut_short(self, &self->threads.items[i], image->time);
    return true;
}

static bool stop(void *state, yprof_error *error)
{
    waits_source *self = state;
    watch_threads(self, error);
    while (self->threads.count)
        cut_short(self, &YPROF_LAST(&self->threads), self->host->now(self->host));
    return true;
}

static bool start(void *state, yprof_error *error)
{
    waits_source *self = state;
    const yprof_host *host = self->host;
    if (host->can_hook(host)) {
        char threshold[24];
        snprintf(threshold, sizeof threshold, "%" PRId64, self->threshold);
        host->share(host, SETTING_THRESHOLD, threshold);
        host->preload(host, host->beside(host, "libyprof_waits.so"));
        host->listen(host, CHANNEL, handle_record);
        host->every(host, WATCH_INTERVAL, watch_threads);
    } else {
        host->incomplete(host, "waits are missing: this processor or kernel allows no hooks", 0);
    }
    self->table = yprof_waits_declare(host, error);
    return self->table;
}

static bool open_source(void *state, const yprof_host *host, yprof_error *error)
{
    waits_source *self = state;
    self->host = host;
    return (self->threshold >= MIN_THRESHOLD && self->threshold <= MAX_THRESHOLD) ||
           yprof_fail(error, "threshold must be between 1us and 1h");
}

static void close_source(void *state)
{
    waits_source *self = state;
    YPROF_RELEASE(&self->threads);
    yprof_map_release(&self->positions);
}

static const yprof_option options[] = {
    {"threshold", YPROF_OPT_TIME, "1ms", offsetof(waits_source, threshold),
     "the shortest wait to record"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "waits",
    .summary = "Time that threads spend blocked on locks, sleeps, polls and I/O, with stacks",
    .state_size = sizeof(waits_source),
    .options = options,
    .open = open_source,
    .close = close_source,
    .source = &(const yprof_source){.size = sizeof(yprof_source),
                                    .start = start,
                                    .image_ended = image_ended,
                                    .stop = stop,
                                    .tables = (const char *const[]){"waits", NULL}},
};
