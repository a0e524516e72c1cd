#include "runtime/process_lock.h"

#include "runtime/waiting.h"

typedef struct __attribute__((may_alias)) process_lock {
    atomic_uint holder; /* a pid, so that a child never waits for a thread that is gone */
    critical_section saved;
} process_lock;

_Static_assert(sizeof(process_lock) <= sizeof(yprof_lock), "the state does not fit");

void process_lock_take(yprof_lock *lock)
{
    enum { RETRY_AFTER = 20000 };
    process_lock *self = (process_lock *)lock;
    critical_section saved;
    critical_section_enter(&saved);
    const uint32_t pid = (uint32_t)image_pid();
    while (atomic_exchange(&self->holder, pid) == pid) {
        if (sandbox_allows(CALLS_YIELD))
            sched_yield();
        else
            wait_for_change(&self->holder, pid, RETRY_AFTER);
    }
    self->saved = saved;
}

void process_lock_release(yprof_lock *lock)
{
    process_lock *self = (process_lock *)lock;
    const critical_section saved = self->saved;
    self->holder = 0;
    critical_section_leave(&saved);
}
