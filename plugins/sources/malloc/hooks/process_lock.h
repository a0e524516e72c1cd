/* A lock that holds its process's pid, so that a child never waits for a thread that fork has left
 * behind. Zeroed, it is unlocked. */
#ifndef MALLOC_PROCESS_LOCK_H
#define MALLOC_PROCESS_LOCK_H

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct process_lock {
    _Atomic pid_t holder;
    sigset_t signals; /* that the holder had blocked */
} process_lock;

/* The holder takes no signal, whose handler might want the lock or never return. */
static inline void lock_take(process_lock *self)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = getpid();
    while (atomic_exchange(&self->holder, pid) == pid)
        sched_yield();
    self->signals = before;
}

static inline void lock_release(process_lock *self)
{
    const sigset_t before = self->signals;
    self->holder = 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

#endif
