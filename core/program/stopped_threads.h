/* Stops and resumes another process's threads with ptrace, unseen by them: a system call that the
 * stop interrupts is restarted, even one such as epoll_wait that would fail with EINTR. */
#ifndef CORE_PROGRAM_STOPPED_THREADS_H
#define CORE_PROGRAM_STOPPED_THREADS_H

#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>
#include <yprof/error.h>

#include "program/procfs.h"

typedef bool tracer_fn(void *context, yprof_error *error);

/* What the host does again and again while it waits. */
typedef struct idle_task {
    void (*run)(void *context);
    void *context;
} idle_task;

/* Runs `work` in a fork of the host, and copies `size` bytes of `context` back. `idle` may be NULL.
 * The fork finishes even if the host is killed or stopped.
 *
 * Use the functions below there, or on a thread that blocks all signals and ends afterwards: the
 * tracer's end releases any thread that did not stop in time. */
bool run_in_tracer(tracer_fn *work, void *context, size_t size, const idle_task *idle,
                   yprof_error *error);

/* What the kernel leaves as the result of a call that it is going to restart. */
enum {
    RESTART_IF_ASKED = -512, /* after a handler, only with SA_RESTART */
    RESTART_ALWAYS = -513,
    RESTART_UNLESS_HANDLED = -514,
    RESTART_REMAINDER = -516, /* the same, but through restart_syscall */
};

/* See epoll_timeouts.h. All zero if it is not known. */
typedef struct epoll_sleep {
    int64_t began; /* on CLOCK_MONOTONIC */
    int64_t sleeps;
} epoll_sleep;

/* A signal that the process ignores, such as SIGCHLD, is not dropped if it is meant for a stopped
 * thread, and wakes another instead. The higher a thread's rank, the likelier one comes for it. */
typedef enum thread_rank {
    RANK_EASILY_WOKEN,
    RANK_ASLEEP,
    RANK_FIRST_THREAD,
    RANK_RUNNING,
    RANK_PARENT,
    RANKS
} thread_rank;

typedef struct ranked_thread {
    pid_t tid;
    thread_rank rank;
} ranked_thread;

typedef YPROF_ARRAY(ranked_thread) ranked_threads;

typedef struct stopped_thread {
    pid_t tid;
    epoll_sleep sleep;
    thread_rank rank;
    int signal;        /* one that it was about to take, and takes when it resumes */
    bool job_stopped;  /* as by SIGSTOP: it stays so when it is resumed */
    bool easily_woken; /* its call may fail with EINTR even for a signal that has no handler */
    struct user_regs_struct registers;
} stopped_thread;

typedef YPROF_ARRAY(stopped_thread) stopped_threads;

/* The threads in the order in which to stop them, to be released. Those of io_uring are never
 * stopped, since their requests would fail. */
ranked_threads threads_quietest_first(pid_t pid);

/* These two fail with errno: ESRCH if the thread or the process has ended, EPERM if it cannot be
 * traced, or ETIMEDOUT if it is still in an uninterruptible sleep after 20 ms. */
bool thread_stop(stopped_thread *self, pid_t pid, pid_t tid);
/* All of them, with those that start meanwhile. Call threads_resume even if it fails. */
bool threads_stop(stopped_threads *self, pid_t pid);

/* Gives the thread its changed `registers`. */
bool thread_set_registers(const stopped_thread *self);

/* A sleep that a stop has interrupted goes on through restart_syscall. Where a seccomp filter may
 * forbid that, this has the thread make its own call again. */
void thread_avoid_restart_call(stopped_thread *self);

/* Lets it run to the end of its next system call. False if anything else came first. */
bool thread_run_system_call(stopped_thread *self);

void thread_resume(const stopped_thread *self);
void threads_resume(stopped_threads *self);

#endif
