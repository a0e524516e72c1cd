#include "program/epoll_timeouts.h"

#ifdef __x86_64__

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "protocol/ticks.h"

static bool is_epoll_wait(long call)
{
    return call == SYS_epoll_wait || call == SYS_epoll_pwait;
}

/* What to add to a processor's scheduler clock for CLOCK_MONOTONIC. That clock leaves out stolen
 * time, so it is read on the processor itself, and errs only toward a shorter sleep. */
static bool clock_offset(int processor, int64_t *offset)
{
    static __thread int64_t offsets[CPU_SETSIZE];
    if (processor < 0 || processor >= CPU_SETSIZE)
        return false;
    cpu_set_t before;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(processor, &one);
    if (!offsets[processor] && sched_getaffinity(0, sizeof before, &before) == 0 &&
        sched_setaffinity(0, sizeof one, &one) == 0) {
        usleep(1); /* the clock is noted when a thread gets the processor */
        const int64_t ran = procfs_schedule(gettid()).last_ran;
        offsets[processor] = ran ? (int64_t)monotonic_now() - ran : 0;
        sched_setaffinity(0, sizeof before, &before);
    }
    *offset = offsets[processor];
    return *offset;
}

epoll_sleep epoll_sleep_find(pid_t tid)
{
    if (!is_epoll_wait(procfs_system_call(tid)))
        return (epoll_sleep){0};
    const thread_schedule schedule = procfs_schedule(tid);
    const process_stat status = procfs_thread_stat(tid);
    int64_t offset = 0;
    if (!schedule.last_ran || status.state != 'S' || !clock_offset(status.processor, &offset))
        return (epoll_sleep){0};
    return (epoll_sleep){schedule.last_ran + offset, schedule.sleeps};
}

/* The kernel would have kept the register. glibc goes on with `cmp $-4096, %rax` or `ret`, and does
 * not use it again. */
static bool timeout_is_unused_after(const stopped_thread *thread)
{
    const long code = ptrace(PTRACE_PEEKTEXT, thread->tid, thread->registers.rip, NULL);
    return (code & 0xfffffffeffff) == 0xfffff0003d48 || (code & 0xff) == 0xc3;
}

void epoll_sleep_resume(stopped_thread *thread)
{
    const epoll_sleep *sleep = &thread->sleep;
    const int64_t timeout = (int)thread->registers.r10;
    /* The stop counts as one sleep. */
    if (!sleep->began || !is_epoll_wait((long)thread->registers.orig_rax) || timeout <= 0 ||
        procfs_schedule(thread->tid).sleeps != sleep->sleeps + 1 ||
        !timeout_is_unused_after(thread))
        return;
    const int64_t slept = YPROF_MAX((int64_t)monotonic_now() - sleep->began, 0) / 1000000;
    thread->registers.r10 = (uint64_t)YPROF_MAX(timeout - slept, 0);
}

#else

epoll_sleep epoll_sleep_find(pid_t tid)
{
    (void)tid;
    return (epoll_sleep){0};
}

#endif
