#include "guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

/* With this model, a signal handler reads it without calling malloc. */
static __thread __attribute__((tls_model("initial-exec"))) sigjmp_buf *volatile recovery;

static struct sigaction earlier_segv, earlier_bus;

static void on_fault(int number, siginfo_t *info, void *context)
{
    if (recovery)
        siglongjmp(*recovery, 1);
    const struct sigaction *earlier = number == SIGBUS ? &earlier_bus : &earlier_segv;
    if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(number, info, context);
    } else {
        sigaction(number, earlier, NULL);
        raise(number);
    }
}

static void on_assertion(MDB_env *environment, const char *message)
{
    (void)environment, (void)message;
    if (recovery)
        siglongjmp(*recovery, 1);
}

static void handle_faults(void)
{
    const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, &earlier_segv);
    sigaction(SIGBUS, &action, &earlier_bus);
}

int guard_create_environment(MDB_env **environment)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, handle_faults);
    const int code = mdb_env_create(environment);
    return code ? code : mdb_env_set_assert(*environment, on_assertion);
}

int guard_call(int (*call)(void *context), void *context)
{
    /* A fault that is blocked ends the process. */
    sigset_t faults;
    sigset_t before;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, &before);

    sigjmp_buf here;
    volatile int code = GUARD_CRASHED;
    if (sigsetjmp(here, 0) == 0) {
        recovery = &here;
        code = call(context);
    }
    recovery = NULL;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}
