#include "base/large_stack.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#include "base/log.h"

enum { STACK_SIZE = 8 << 20, ENOUGH = 2 << 20, GUARD_SIZE = 64 << 10, STATUS_FAILED = 125 };

static bool limit_is_small(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_STACK, &limit) == 0 && limit.rlim_cur < ENOUGH;
}

void large_stack_for_threads(void)
{
    pthread_attr_t attributes;
    if (!limit_is_small() || pthread_attr_init(&attributes) != 0)
        return;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

/* makecontext passes only ints. */
static struct {
    void (*work)(void *context);
    void *context;
    ucontext_t *caller;
} call;

static void run_call(void)
{
    ucontext_t *caller = call.caller;
    call.work(call.context);
    /* Returning restores the caller's signal mask, and `work` may have changed it. */
    pthread_sigmask(SIG_SETMASK, NULL, &caller->uc_sigmask);
}

void large_stack_call(void (*work)(void *context), void *context)
{
    if (!limit_is_small()) {
        work(context);
        return;
    }
    char *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, GUARD_SIZE, PROT_NONE) != 0) {
        log_message("make a stack: %m");
        _exit(STATUS_FAILED);
    }
    ucontext_t caller;
    ucontext_t callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack + GUARD_SIZE, .ss_size = STACK_SIZE - GUARD_SIZE};
    callee.uc_link = &caller;
    makecontext(&callee, run_call, 0);
    call = (__typeof__(call)){work, context, &caller};
    swapcontext(&caller, &callee);
    call.caller = NULL;
    munmap(stack, STACK_SIZE);
}
