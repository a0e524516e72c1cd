#include "program/forks.h"

#include "heap/inheritance.h"
#include "protocol/ticks.h"

enum { JOIN_TIMEOUT = 2000000000 };

void forks_begin(forks *self, uint32_t thread, uint64_t number)
{
    YPROF_PUSH(&self->pending, {thread, number, monotonic_now() + JOIN_TIMEOUT});
    heap_begin_fork(self->recorder, thread, number);
}

bool forks_joined(forks *self, uint64_t number, uint32_t child_thread)
{
    YPROF_EACH (fork, &self->pending) {
        if (fork->number == number) {
            heap_finish_fork(self->recorder, fork->thread, number, child_thread);
            *fork = self->pending.items[--self->pending.count];
            return true;
        }
    }
    return false;
}

static void cancel_due(forks *self, uint64_t now)
{
    size_t kept = 0;
    YPROF_EACH (fork, &self->pending) {
        if (fork->deadline <= now)
            heap_cancel_fork(self->recorder, fork->thread, fork->number);
        else
            self->pending.items[kept++] = *fork;
    }
    self->pending.count = kept;
}

void forks_expire(forks *self)
{
    cancel_due(self, monotonic_now());
}

void forks_close(forks *self)
{
    cancel_due(self, UINT64_MAX);
    YPROF_RELEASE(&self->pending);
}
