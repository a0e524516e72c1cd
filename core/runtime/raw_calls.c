#include "runtime/raw_calls.h"

#include <sched.h>

#include "runtime/process_image.h"
#include "runtime/unwind/module_notes.h"

INTERPOSE(syscall)

enum { ARGUMENTS = 5 };

static long pass_on(long number, const unsigned long a[ARGUMENTS])
{
    return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4]);
}

void unfollowed_prctl(int option, unsigned long argument)
{
    pass_on(SYS_prctl, (const unsigned long[ARGUMENTS]){(unsigned long)option, argument});
}

static long enter_sandbox(long number, const unsigned long a[ARGUMENTS])
{
    /* libseccomp asks for the strict mode with a flag, which fails, to see if the call exists. */
    if (number == SYS_seccomp && a[0] == SECCOMP_SET_MODE_STRICT && a[1])
        return pass_on(number, a);
    const uint32_t forbidden = number == SYS_seccomp
                                   ? sandbox_before_seccomp((unsigned)a[0], pointer_to(a[2]))
                                   : sandbox_before_prctl((int)a[0], a[1], pointer_to(a[2]));
    const long result = pass_on(number, a);
    if (result < 0)
        sandbox_cancel(forbidden);
    return result;
}

static long clone_process(const unsigned long a[ARGUMENTS])
{
    image_before_fork();
    const long child = pass_on(SYS_clone, a);
    image_after_fork();
    return child;
}

/* None of these has a sixth argument. */
__attribute__((noinline)) static long follow_call(long number, unsigned long first,
                                                  unsigned long second, unsigned long third,
                                                  unsigned long fourth, unsigned long fifth)
{
    const unsigned long a[ARGUMENTS] = {first, second, third, fourth, fifth};
    switch (number) {
    case SYS_clone:
        return a[0] & CLONE_VM || a[1] ? pass_on(number, a) : clone_process(a);
    case SYS_execve:
        return execve(pointer_to(a[0]), pointer_to(a[1]), pointer_to(a[2]));
    case SYS_execveat:
        return execveat((int)a[0], pointer_to(a[1]), pointer_to(a[2]), pointer_to(a[3]), (int)a[4]);
    default:
        return enter_sandbox(number, a);
    }
}

/* On x86-64 the sixth argument lies on the caller's stack, where a tail call leaves it. */
#ifdef __x86_64__
#define IF_IN_REGISTER(sixth)
#else
#define IF_IN_REGISTER(sixth) , sixth
#endif

/* Other calls pass by a tail call, so that a hook on the next definition sees the true caller. */
static long dispatch(long number, unsigned long a, unsigned long b, unsigned long c,
                     unsigned long d, unsigned long e IF_IN_REGISTER(unsigned long f))
{
    if (number == SYS_seccomp || number == SYS_prctl || number == SYS_clone ||
        number == SYS_execve || number == SYS_execveat)
        return follow_call(number, a, b, c, d, e);
    return NEXT(syscall)(number, a, b, c, d, e IF_IN_REGISTER(f));
}

yprof_hook syscall_hook(void)
{
    (void)NEXT(syscall);
    return (yprof_hook){"syscall", (void (*)(void))dispatch, .only = (void **)&next_syscall};
}

#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wattribute-alias"
EXPORT long syscall(long number, ...) __attribute__((alias("dispatch")));
