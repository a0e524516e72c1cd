#include "program/witness.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "program/launch.h"
#include "program/procfs.h"
#include "protocol/protocol.h"

#define WITNESS_NAME "signal-witness"

/* The kernel hands over every ordinary signal that is pending before this one. */
#define QUESTION SIGRTMIN
#define NUDGE (SIGRTMIN + 1)

enum { RECENT = 1000000000 };

static const struct timespec glance = {.tv_nsec = RECENT / 10};

typedef struct testimony {
    atomic_uint answers; /* a futex */
    _Atomic pid_t awaited;
    _Atomic uint64_t seen_at[NSIG];
} testimony;

static testimony *shared;
static pid_t witness;

/* Whoever signals the host by its name or its arguments must not hit the witness too. */
static void take_own_name(size_t arguments_size)
{
    prctl(PR_SET_NAME, WITNESS_NAME);
    memset(program_invocation_name, 0, arguments_size);
    if (arguments_size >= sizeof WITNESS_NAME)
        memcpy(program_invocation_name, WITNESS_NAME, sizeof WITNESS_NAME);
}

_Noreturn static void watch_signals(pid_t host, size_t arguments_size)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_range(0, ~0U, 0);
    take_own_name(arguments_size);
    sigset_t all;
    sigfillset(&all);
    while (getppid() == host) {
        const int number = sigtimedwait(&all, NULL, shared->awaited ? &glance : NULL);
        const pid_t awaited = shared->awaited;
        if (awaited && !procfs_is_stopped(awaited))
            kill(host, SIGCONT);
        if (number == QUESTION) {
            shared->answers++;
            futex_wake(&shared->answers);
        } else if (number > 0) {
            shared->seen_at[number] = monotonic_now();
        }
    }
    _exit(0);
}

void witness_start(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return;
    const pid_t host = getpid();
    const size_t arguments_size = procfs_arguments_size(host);
    const pid_t pid = fork_with_signals_blocked(0);
    if (pid == 0)
        watch_signals(host, arguments_size);
    if (pid < 0)
        munmap(shared, sizeof *shared);
    else
        witness = pid;
}

void witness_stop(void)
{
    if (!witness)
        return;
    kill(witness, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(witness, NULL, __WCLONE));
    munmap(shared, sizeof *shared);
    witness = 0;
}

pid_t witness_pid(void)
{
    return witness;
}

void witness_await_continuation(pid_t pid)
{
    if (!witness)
        return;
    shared->awaited = pid;
    kill(witness, NUDGE);
}

bool witness_saw(int number)
{
    if (!witness)
        return false;
    const uint64_t asked_at = monotonic_now();
    const unsigned answers = shared->answers;
    kill(witness, QUESTION);
    while (shared->answers == answers && monotonic_now() - asked_at < RECENT)
        futex_wait(&shared->answers, answers, &glance);
    return atomic_exchange(&shared->seen_at[number], 0) + RECENT > asked_at;
}
