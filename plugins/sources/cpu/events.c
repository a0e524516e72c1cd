#include "events.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_THREADS = 256,
    /* A thread that blocks the signal has them queued, and a full queue would send it SIGIO. So an
     * event gets this many at a time, and more only as samples arrive. */
    GRANT = 256,
    /* An event sets a hardware timer whenever its thread wakes, which takes microseconds in a
     * virtual machine. So a thread that sleeps more often than this has only its ticks. */
    MIN_SLEEP_PERIOD = 1000000,
    COUNTING_TIME = 50000000,
};

#define IDLE_AFTER INT64_C(2000000000)

/* A signal from inside the kernel could cut a call short. */
static int open_event(pid_t tid, int64_t period)
{
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = (uint64_t)period,
                                    .disabled = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true,
                                    .remove_on_exec = true};
    return (int)syscall(SYS_perf_event_open, &event, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/* A seccomp filter may answer the call by killing the caller, so a child tries it first. */
static bool may_try_events(int64_t period)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return true;
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        open_event(0, period);
        _exit(0);
    }
    int status = 0;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

void events_start(perf_events *self, int64_t period)
{
    self->own = period && may_try_events(period) ? open_event(0, period) : -1;
    self->period = self->own >= 0 ? period : 0;
}

/* The thread may have run another program since its sample, which the signal would kill; and its
 * id may be of another namespace. An exec after the event was opened removes it. */
static bool has_handler(const yprof_record *record, const cpu_sample *sample)
{
    uint64_t word = 0;
    return tgkill((pid_t)record->pid, sample->tid, 0) == 0 &&
           process_vm_readv(sample->tid, &(struct iovec){&word, sizeof word}, 1,
                            &(struct iovec){(void *)sample->proof_address, sizeof word}, 1,
                            0) == sizeof word &&
           word && word == sample->proof;
}

static int open_for_thread(const perf_events *self, const yprof_record *record,
                           const cpu_sample *sample)
{
    const int file = sample->tid > 0 ? open_event(sample->tid, self->period) : -1;
    if (file < 0)
        return -1;
    if (fcntl(file, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, sample->tid}) == 0 &&
        fcntl(file, F_SETSIG, SAMPLE_SIGNAL) == 0 && fcntl(file, F_SETFL, O_ASYNC) == 0 &&
        has_handler(record, sample))
        return file;
    close(file);
    return -1;
}

static void close_event(thread_event *event)
{
    if (event->file >= 0)
        close(event->file);
    event->file = -1;
}

static void remove_event(perf_events *self, thread_event *event)
{
    close_event(event);
    *event = self->threads.items[--self->threads.count];
}

static thread_event *find_event(perf_events *self, uint32_t thread)
{
    YPROF_EACH (event, &self->threads)
        if (event->thread == thread)
            return event;
    return NULL;
}

/* A thread gets its event as soon as it seems calm, and loses it only on better evidence. */
static void open_or_close(const perf_events *self, thread_event *event, const yprof_record *record,
                          const cpu_sample *sample)
{
    const int64_t elapsed = record->time - event->counted_from;
    const uint64_t sleeps = sample->sleeps - event->sleeps;
    const uint64_t allowed = (uint64_t)elapsed / MIN_SLEEP_PERIOD;
    if (event->file < 0 && !event->refused && sleeps < allowed) {
        event->file = open_for_thread(self, record, sample);
        event->refused = event->file < 0;
        event->granted = sample->events;
    }
    if (elapsed < COUNTING_TIME)
        return;
    if (sleeps > allowed)
        close_event(event);
    event->counted_from = record->time;
    event->sleeps = sample->sleeps;
}

void events_on_sample(perf_events *self, const yprof_record *record, const cpu_sample *sample)
{
    thread_event *event = find_event(self, record->thread);
    const bool ends = sample->flags & SAMPLE_LAST;
    if (!event) {
        if (self->period && !ends && self->threads.count < MAX_THREADS)
            YPROF_PUSH(&self->threads, {record->thread, -1, .last_sample = record->time,
                                        .counted_from = record->time, .sleeps = sample->sleeps});
        return;
    }
    if (ends) {
        remove_event(self, event);
        return;
    }
    event->last_sample = record->time;
    open_or_close(self, event, record, sample);
    if (event->file >= 0 && event->granted < sample->events + GRANT) {
        ioctl(event->file, PERF_EVENT_IOC_REFRESH, GRANT);
        event->granted += GRANT;
    }
}

void events_close_idle(perf_events *self, int64_t now)
{
    for (size_t i = self->threads.count; i-- > 0;)
        if (now - self->threads.items[i].last_sample > IDLE_AFTER)
            remove_event(self, &self->threads.items[i]);
}

void events_stop(perf_events *self)
{
    events_close_idle(self, INT64_MAX);
    YPROF_RELEASE(&self->threads);
    if (self->period)
        close(self->own);
    self->period = 0;
}
