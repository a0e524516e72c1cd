#include "timing.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <yprof/waits.h>

enum {
    /* A thread earns one announcement in this many nanoseconds, and can save up some. */
    CREDIT_INTERVAL = 100000,
    MAX_CREDIT = 256,
    /* A checkpoint serves for a quarter of the threshold, within these bounds. */
    MIN_CHECKPOINT_AGE = 25000,
    MAX_CHECKPOINT_AGE = 1000000,
};

#define MIN_TICK_RATE 0.5
#define MAX_TICK_RATE 6.0

timing_session timing;
__thread thread_timing this_thread;

bool timing_start(const yprof_runtime *runtime)
{
    const char *threshold = runtime->setting(SETTING_THRESHOLD);
    timing.runtime = *runtime;
    timing.channel = runtime->channel(CHANNEL);
    timing.threshold = threshold ? strtoll(threshold, NULL, 10) : 0;
    return timing.channel;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#define CLAMP(value, low, high) ((value) < (low) ? (low) : (value) > (high) ? (high) : (value))

/* ---- Checkpoints ---- */

static checkpoint read_time(void)
{
    const uint64_t ticks = timing.runtime.ticks();
    return (checkpoint){ticks, ticks ? read_clock(CLOCK_MONOTONIC) : 0, .cpu_time = -1};
}

/* The times in a thread's rusage lag by up to a scheduler tick. */
static void read_usage(checkpoint *point)
{
    struct rusage usage;
    if (timing.runtime.may_read_usage() && getrusage(RUSAGE_THREAD, &usage) == 0) {
        point->sleeps = usage.ru_nvcsw;
        point->cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
    }
}

static void keep_checkpoint(thread_timing *self, const checkpoint *point)
{
    const int64_t elapsed = point->time - self->last.time;
    const double measured = (double)(point->ticks - self->last.ticks) / (double)(elapsed | 1);
    const double rate =
        self->last.ticks ? CLAMP(measured, MIN_TICK_RATE, MAX_TICK_RATE) : MIN_TICK_RATE;
    const int64_t age = CLAMP(timing.threshold / 4, MIN_CHECKPOINT_AGE, MAX_CHECKPOINT_AGE);
    const int64_t earned = point->time / CREDIT_INTERVAL - self->last.time / CREDIT_INTERVAL;
    /* In a flood of calls, the few that it could announce would hardly include one that hangs. */
    const bool floods = self->unannounced > earned;
    self->credit = floods ? 0 : (uint32_t)CLAMP(self->credit + earned, 0, MAX_CREDIT);
    self->unannounced = 0;
    self->last = *point;
    self->current.not_before = point->time;
    self->expires = point->ticks + (uint64_t)(rate * (double)age);
    self->short_ticks = (uint64_t)(rate * (double)timing.threshold / 2);
}

/* ---- Beginning ---- */

static call_name name_of(const current_call *current)
{
    call_name name = {0};
    memcpy(name.call, current->call, strnlen(current->call, sizeof name.call - 1));
    memcpy(name.kind, current->kind, strnlen(current->kind, sizeof name.kind - 1));
    return name;
}

/* A process that is killed can say nothing more, so the host needs the stack beforehand. */
static void announce(thread_timing *self, pid_t waker)
{
    self->current.owner = self->current.owner ?: timing.runtime.ticks();
    const wait_began began = {WAIT_BEGAN, waker, self->credit ? NULL : &self->current,
                              self->current.owner, name_of(&self->current)};
    self->announced =
        timing.runtime.send(timing.channel, &began, sizeof began, self->current.caller);
}

/* A child's usage starts anew, and one of vfork runs on its parent's thread-local memory. */
void timing_before_fork(bool shares_memory)
{
    thread_timing *self = &this_thread;
    self->expires = self->last.ticks;
    self->unannounced = 0;
    self->credit = self->credit ?: 1; /* the host watches a thread only once it has heard of it */
    self->vfork_parent = shares_memory && timing.runtime.may_read_usage() ? getpid() : 0;
}

static bool is_child_of_vfork(thread_timing *self)
{
    if (self->vfork_parent && (!timing.runtime.may_read_usage() || getpid() == self->vfork_parent))
        self->vfork_parent = 0;
    return self->vfork_parent;
}

static void report_lack_of_clock(void)
{
    static atomic_bool reported;
    if (!atomic_exchange(&reported, true))
        timing.runtime.incomplete("forbids itself the clock, so its later waits are missing");
}

void timing_begin_slowly(const char *call, const char *kind, call_class class, pid_t waker,
                         const void *caller)
{
    thread_timing *self = &this_thread;
    if (yprof_own_depth || !timing.channel || caller < self->current.caller)
        return;
    /* The thread is outside the last call's frame, as after setcontext. */
    if (self->current.caller)
        timing_finish(caller);
    if (is_child_of_vfork(self) || !timing.runtime.recording())
        return;
    const uint64_t now = timing.runtime.ticks();
    if (!now) {
        report_lack_of_clock();
        return;
    }
    timing_enter(self, call, kind, class, caller);
    if (self->channel != timing.channel) {
        self->channel = timing.channel;
        self->last = (checkpoint){0};
        self->expires = 0;
    }
    if (class != WILL_BLOCK && now - self->last.ticks >= self->expires - self->last.ticks) {
        checkpoint point = read_time();
        read_usage(&point);
        keep_checkpoint(self, &point);
    }
    if (class == WILL_BLOCK || self->credit) {
        self->credit -= class != WILL_BLOCK;
        announce(self, waker);
    }
    self->start = class == WILL_BLOCK ? (uint64_t)read_time().time : timing.runtime.ticks();
}

/* ---- Ending ---- */

/* Leaves the duration below the threshold if the call was no wait. */
static void measure(thread_timing *self, wait_ended *wait)
{
    checkpoint end = read_time();
    if (!end.ticks)
        return;
    if (self->class == WILL_BLOCK) {
        wait->start = (int64_t)self->start;
        wait->duration = end.time - wait->start;
        return;
    }
    const checkpoint before = self->last;
    if (self->start < before.ticks || end.ticks <= self->start)
        return;
    const double share = (double)(self->start - before.ticks) / (double)(end.ticks - before.ticks);
    const int64_t lead = (int64_t)(share * (double)(end.time - before.time));
    wait->start = before.time + lead;
    wait->duration = end.time - wait->start;
    if (wait->duration < timing.threshold)
        return;
    read_usage(&end);
    keep_checkpoint(self, &end);
    if (before.cpu_time < 0 || end.cpu_time < 0) {
        wait->cpu_time = -1;
        return;
    }
    const int64_t ran = CLAMP(end.cpu_time - before.cpu_time - lead, 0, wait->duration);
    if (self->class == DELEGATES)
        wait->cpu_time = ran;
    else /* A thread that never slept was at most preempted. */
        wait->duration = end.sleeps == before.sleeps ? 0 : wait->duration - ran;
}

void timing_finish(const void *caller)
{
    thread_timing *self = &this_thread;
    if (self->channel == timing.channel && timing.runtime.recording()) {
        wait_ended wait = {WAIT_ENDED, self->announced};
        if (self->start)
            measure(self, &wait);
        if (wait.duration >= timing.threshold) {
            wait.name = name_of(&self->current);
            timing.runtime.send(timing.channel, &wait, sizeof wait,
                                self->announced ? NULL : caller);
        } else {
            timing.runtime.send(timing.channel, &(uint32_t){NO_WAIT}, sizeof(uint32_t), NULL);
        }
    }
    self->announced = false;
    timing_leave(self);
}

/* ---- yprof/waits.h ---- */

static void begin_for_library(const char *call, const char *kind, const void *caller)
{
    if (timing.channel)
        timing_begin(call, kind, DELEGATES, 0, caller);
}

static void end_for_library(const void *caller)
{
    timing_end(caller);
}

__attribute__((visibility("default")))
const yprof_waits yprof_waits_1 = {sizeof(yprof_waits), begin_for_library, end_for_library};
