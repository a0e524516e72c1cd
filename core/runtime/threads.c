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
    process_image *image = image_current();
    if (image)
        image->shared->renamed = true;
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
    const uint32_t forbidden = sandbox_before_prctl(option, (uintptr_t)arguments[0], arguments[1]);
    const int result = NEXT(prctl)(option, arguments[0], arguments[1], arguments[2], arguments[3]);
    if (result < 0)
        sandbox_cancel(forbidden);
    if (option == PR_SET_NAME && result == 0)
        report_name(pthread_self(), arguments[0]);
    return result;
}

yprof_hook prctl_hook(void)
{
    (void)NEXT(prctl);
    return (yprof_hook){"prctl", (void (*)(void))prctl, .only = (void **)&next_prctl};
}

/* The stack pointer that a jump restores, or NULL if that cannot be told. The C library scrambles
 * it with a guard in the thread's descriptor. */
static const void *jump_target(const jmp_buf target)
{
#ifdef __x86_64__
    enum { SAVED_SP = 6, ROTATION = 17 };
    const uint64_t saved = (uint64_t)target->__jmpbuf[SAVED_SP];
    uint64_t guard = 0;
    __asm__("mov %%fs:0x30, %0" : "=r"(guard));
    return (const void *)((saved >> ROTATION | saved << (64 - ROTATION)) ^ guard);
#else
    (void)target;
    return NULL;
#endif
}

/* A signal handler that jumps out never returns to the hook that it interrupted. One that jumps
 * within itself does. */
static void leave_hooks(const jmp_buf target, const void *caller)
{
    if (!this_thread.depth && !yprof_own_depth && !yprof_outer_call)
        return;
    const void *stack = jump_target(target);
    if (!stack || !unwind_reaches(caller, stack)) {
        writer_abandon_record();
        yprof_own_depth = 0;
        yprof_moving_block = 0;
        yprof_outer_call = NULL;
    } else if (caller < yprof_outer_call && yprof_outer_call < stack) {
        yprof_outer_call = NULL;
    }
}

#define JUMP(name)                                                                                 \
    INTERPOSE(name)                                                                                \
    EXPORT void name(jmp_buf target, int value)                                                    \
    {                                                                                              \
        leave_hooks(target, YPROF_CALLER);                                                         \
        NEXT(name)(target, value);                                                                 \
        __builtin_unreachable();                                                                   \
    }

void __longjmp_chk(jmp_buf target, int value);

JUMP(longjmp)
JUMP(_longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
