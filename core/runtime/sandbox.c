#include "runtime/sandbox.h"

#include <sys/prctl.h>

#include "runtime/own_memory.h"
#include "runtime/writer_pool.h"

enum {
    CALLS_OF_A_SAMPLER = CALLS_SAMPLING | CALLS_SIGNAL_RETURN | CALLS_USAGE | CALLS_SIGNAL_MASK |
                         CALLS_GETPID | CALLS_CLOCK | CALLS_COUNTER,
};

atomic_uint forbidden_calls;

static void (*_Atomic stop_sampling)(bool handlers_can_return);

bool sandbox_begin_sampling(void (*stop)(bool handlers_can_return))
{
    stop_sampling = stop;
    return sandbox_allows(CALLS_OF_A_SAMPLER);
}

bool sandbox_allows_new_runtime(void)
{
    return sandbox_allows(stop_sampling ? CALLS_USUAL | CALLS_OF_A_SAMPLER : CALLS_USUAL);
}

/* Returns the calls that were allowed until now. */
static uint32_t forbid(uint32_t calls)
{
    if (stop_sampling && calls & ~forbidden_calls & CALLS_OF_A_SAMPLER)
        stop_sampling(!(calls & CALLS_SIGNAL_RETURN));
    process_image *image = calls & ~forbidden_calls ? image_current() : NULL;
    if (image && calls & CALLS_MEMORY)
        writer_pool_reserve(image);
    if (image && calls & CALLS_COUNTER)
        writer_pool_stop_using_counter(image);
    if (image && calls & CALLS_FUTEX)
        image->shared->cannot_wake = true;
    const uint32_t before = atomic_fetch_or(&forbidden_calls, calls);
    if (image) /* a filter can be for all threads, and one may be half way through its calls */
        image_wait_for_critical_sections(image);
    return calls & ~before;
}

uint32_t sandbox_before_seccomp(unsigned long operation, const void *program)
{
    const struct sock_fprog *filter = program;
    if (operation == SECCOMP_SET_MODE_STRICT) /* it turns the counter off too */
        return forbid(CALLS_ALL);
    if (operation != SECCOMP_SET_MODE_FILTER || !argument_is_readable(filter) ||
        filter->len > BPF_MAXINSNS || !argument_is_readable(filter->filter))
        return 0;
    return forbid(CALLS_ALL & ~seccomp_allowed_calls(filter->filter, filter->len));
}

uint32_t sandbox_before_prctl(int option, unsigned long first, const void *second)
{
    if (option == PR_SET_TSC && (unsigned)first == PR_TSC_SIGSEGV)
        return forbid(CALLS_COUNTER);
    if (option == PR_SET_SECCOMP && first == SECCOMP_MODE_STRICT)
        return sandbox_before_seccomp(SECCOMP_SET_MODE_STRICT, NULL);
    if (option == PR_SET_SECCOMP && first == SECCOMP_MODE_FILTER)
        return sandbox_before_seccomp(SECCOMP_SET_MODE_FILTER, second);
    return 0;
}

void sandbox_cancel(uint32_t newly_forbidden)
{
    forbidden_calls &= ~newly_forbidden;
}
