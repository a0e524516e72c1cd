#include "contexts.h"

#include <errno.h>
#include <stdatomic.h>

#include "gpu_timer.h"
#include "session.h"

enum { MAX_CONTEXTS = 64 };

/* One that has swapped. Its queries go when it does. */
typedef struct swapping_context {
    _Atomic(const void *) handle;
    _Atomic(const void *) display;
    atomic_bool destroyed;
} swapping_context;

static swapping_context contexts[MAX_CONTEXTS];
static gpu_timer timers[MAX_CONTEXTS]; /* apart, so that a search touches none of their pages */

static __thread struct {
    const void *handle;
    uintptr_t surface;
    uint32_t channel; /* between sessions, contexts come and go unseen */
} current;

static swapping_context *find_context(const void *handle)
{
    for (swapping_context *each = contexts; handle && each < contexts + MAX_CONTEXTS; each++)
        if (each->handle == handle)
            return each;
    return NULL;
}

static swapping_context *take_slot(const void *handle)
{
    for (swapping_context *each = contexts; each < contexts + MAX_CONTEXTS; each++)
        if (atomic_compare_exchange_strong(&each->handle, &(const void *){NULL}, handle))
            return each;
    for (swapping_context *each = contexts; each < contexts + MAX_CONTEXTS; each++) {
        if (atomic_exchange(&each->destroyed, false)) {
            each->handle = handle;
            return each;
        }
    }
    return NULL;
}

static void add_context(const void *handle, const void *display)
{
    swapping_context *added = take_slot(handle);
    if (added) {
        added->display = display;
        added->destroyed = false;
        timers[added - contexts] = (gpu_timer){0};
    }
}

static gpu_timer *current_timer(void)
{
    swapping_context *found =
        current.channel == session.channel ? find_context(current.handle) : NULL;
    return found && !found->destroyed && is_recording() ? &timers[found - contexts] : NULL;
}

/* What the driver allocates and waits for meanwhile is not the program's. */
#define AS_PROFILER(statement)                                                                     \
    do {                                                                                           \
        const int error = errno;                                                                   \
        session.runtime->begin_own();                                                              \
        statement;                                                                                 \
        session.runtime->end_own();                                                                \
        errno = error;                                                                             \
    } while (0)

/* ---- Swaps ---- */

static const void *ask_current(window_system system, gl_loader *load)
{
    const void *(*ask)(void) =
        load(system == GLX ? "glXGetCurrentContext" : "eglGetCurrentContext");
    return ask ? ask() : NULL;
}

uint64_t contexts_before_swap(window_system system, gl_loader *load, const void *display)
{
    if (!session.times_gpu || !load || !is_recording())
        return 0;
    AS_PROFILER(current.handle = ask_current(system, load));
    current.channel = session.channel;
    if (current.handle && !find_context(current.handle))
        add_context(current.handle, display);
    gpu_timer *timer = current_timer();
    uint64_t serial = 0;
    if (timer)
        AS_PROFILER(serial = gpu_timer_end_frame(timer));
    return serial;
}

void contexts_after_swap(gl_loader *load, uint64_t serial, bool swapped)
{
    if (!swapped)
        return;
    send_message(&(message){MESSAGE_SWAP, .swap = {serial}}, NULL);
    gpu_timer *timer = load ? current_timer() : NULL;
    if (timer)
        AS_PROFILER(gpu_timer_begin_frame(timer, load));
}

/* ---- Pauses ---- */

void contexts_before_drain(void)
{
    gpu_timer *timer = current_timer();
    if (timer)
        AS_PROFILER(gpu_timer_pause(timer));
}

void contexts_after_drain(void)
{
    gpu_timer *timer = current_timer();
    if (timer)
        AS_PROFILER(gpu_timer_resume(timer));
}

void contexts_before_switch(const void *context, uintptr_t surface)
{
    if (context != current.handle || surface != current.surface)
        contexts_before_drain();
    const gpu_timer *timer = context ? NULL : current_timer();
    if (timer)
        AS_PROFILER(gpu_timer_release(timer));
}

void contexts_after_switch(const void *context, uintptr_t surface, bool switched)
{
    static atomic_uint announced_in;
    if (!switched) {
        /* A failure may leave either context current, or none. The next swap asks. */
        current.handle = NULL;
        return;
    }
    swapping_context *known = find_context(context);
    if (known && atomic_exchange(&known->destroyed, false))
        known->handle = NULL; /* a new context has its address */
    current = (__typeof__(current)){context, surface, session.channel};
    if (context && atomic_exchange(&announced_in, session.channel) != session.channel)
        send_message(&(message){MESSAGE_CONTEXT}, NULL);
    contexts_after_drain();
}

void contexts_destroyed(const void *display, const void *context)
{
    for (swapping_context *each = contexts; each < contexts + MAX_CONTEXTS; each++)
        if (each->handle && (context ? each->handle == context : each->display == display))
            each->destroyed = true;
}

void contexts_forget(void)
{
    for (swapping_context *each = contexts; each < contexts + MAX_CONTEXTS; each++)
        each->handle = NULL;
}
