/* What programs do through `syscall`, past the C library's own functions. */
#include <sched.h>
#include <stdarg.h>

#include "runtime/process_image.h"
#include "runtime/unwind/module_notes.h"

INTERPOSE(syscall)

enum { ARGUMENTS = 6 };

static long pass_on(long number, const unsigned long a[ARGUMENTS])
{
    return NEXT(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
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

EXPORT long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    unsigned long a[ARGUMENTS];
    for (size_t i = 0; i < ARGUMENTS; i++)
        a[i] = va_arg(list, unsigned long);
    va_end(list);
    switch (number) {
    case SYS_seccomp:
    case SYS_prctl:
        return enter_sandbox(number, a);
    case SYS_clone:
        return a[0] & CLONE_VM || a[1] ? pass_on(number, a) : clone_process(a);
    case SYS_execve:
        return execve(pointer_to(a[0]), pointer_to(a[1]), pointer_to(a[2]));
    case SYS_execveat:
        return execveat((int)a[0], pointer_to(a[1]), pointer_to(a[2]), pointer_to(a[3]), (int)a[4]);
    default:
        return pass_on(number, a);
    }
}
