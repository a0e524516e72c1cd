/* Times the outermost blocking call of each thread. One that is short costs two readings of the
 * processor's counter. */
#ifndef WAITS_TIMING_H
#define WAITS_TIMING_H

#include <stdatomic.h>
#include <sys/types.h>
#include <yprof/hooks.h>

#include "../wire.h"

#define INLINE __attribute__((always_inline)) static inline
#define HIDDEN __attribute__((visibility("hidden")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

typedef enum call_class {
    /* It goes to sleep, so announcing it costs little in comparison. */
    WILL_BLOCK,
    /* It may return at once, or be busy. What the thread has used tells afterwards. */
    MAY_BLOCK,
    /* It counts whole, asleep or busy. */
    DELEGATES,
} call_class;

/* Asking the kernel at each call's start would double the cost of a short one. So a thread asks now
 * and then, and the answer serves the calls that begin shortly after. */
typedef struct checkpoint {
    uint64_t ticks;
    int64_t time;
    int64_t cpu_time; /* negative if the sandbox hides it */
    long sleeps;
} checkpoint;

typedef struct thread_timing {
    current_call current;
    uint64_t start; /* in ticks; 0 until the call is under way */
    call_class class;
    uint32_t channel;     /* of the session in which it began */
    uint32_t credit;      /* how many more calls it may announce that need not block */
    uint32_t unannounced; /* calls since `last` */
    bool announced;
    pid_t vfork_parent; /* until it is seen to run again */

    checkpoint last;
    uint64_t expires;     /* the tick at which `last` is too old */
    uint64_t short_ticks; /* fewer are surely below the threshold */
} thread_timing;

typedef struct timing_session {
    yprof_runtime runtime;
    uint32_t channel;
    int64_t threshold;
} timing_session;

extern HIDDEN timing_session timing;
extern HIDDEN __thread thread_timing this_thread __attribute__((tls_model("initial-exec")));

/* False if the session has no `waits` source. */
bool timing_start(const yprof_runtime *runtime);

void timing_begin_slowly(const char *call, const char *kind, call_class class, pid_t waker,
                         const void *caller);
/* Ends the thread's call. `caller` gives its stack, unless the host has that. */
void timing_finish(const void *caller);
/* `shares_memory` is true for vfork. */
void timing_before_fork(bool shares_memory);

INLINE void timing_enter(thread_timing *self, const char *call, const char *kind, call_class class,
                         const void *caller)
{
    self->current.caller = caller;
    atomic_signal_fence(memory_order_seq_cst);
    self->current.call = call;
    self->current.kind = kind;
    self->class = class;
}

INLINE void timing_leave(thread_timing *self)
{
    self->start = 0;
    atomic_signal_fence(memory_order_seq_cst);
    self->current.caller = NULL;
}

INLINE void timing_begin(const char *call, const char *kind, call_class class, pid_t waker,
                         const void *caller)
{
    thread_timing *self = &this_thread;
    if (class != WILL_BLOCK && !self->current.caller && !self->credit && !yprof_own_depth) {
        const uint64_t now = timing.runtime.ticks();
        if (now - self->last.ticks < self->expires - self->last.ticks) {
            timing_enter(self, call, kind, class, caller);
            self->start = now;
            self->unannounced++;
            return;
        }
    }
    timing_begin_slowly(call, kind, class, waker, caller);
}

INLINE void timing_end(const void *caller)
{
    thread_timing *self = &this_thread;
    if (self->current.caller != caller)
        return;
    if (UNLIKELY(self->announced || timing.runtime.ticks() - self->start > self->short_ticks))
        timing_finish(caller);
    else
        timing_leave(self);
}

#endif
