/* Hooks for naming a thread, and for a longjmp out of a hook. */
#include <setjmp.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "runtime/ring_writer.h"

enum { MAX_THREAD_NAME = 15 };

INTERPOSE(pthread_setname_np)
INTERPOSE(prctl)

static void report_name(pthread_t thread, const char *name)
{
    send_data_record(RECORD_THREAD_NAME, (uint64_t)thread_id(thread), name,
                     strnlen(name, MAX_THREAD_NAME), NULL);
}

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    const int error = NEXT(pthread_setname_np)(thread, name);
    if (!error)
        report_name(thread, name);
    return error;
}

EXPORT int prctl(int option, ...)
{
    va_list list;
    va_start(list, option);
    const char *arguments[4];
    for (size_t i = 0; i < 4; i++)
        arguments[i] = va_arg(list, const char *);
    va_end(list);
    const int result = NEXT(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);
    if (option == PR_SET_NAME && result == 0)
        report_name(pthread_self(), arguments[0]);
    return result;
}

/* A signal handler that jumps never returns to the hook that it interrupted. */
#define JUMP(name)                                                                                 \
    INTERPOSE(name)                                                                                \
    EXPORT void name(jmp_buf target, int value)                                                    \
    {                                                                                              \
        writer_abandon_record();                                                                   \
        yprof_own_depth = 0;                                                                       \
        NEXT(name)(target, value);                                                                 \
        __builtin_unreachable();                                                                   \
    }

void __longjmp_chk(jmp_buf target, int value);

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
