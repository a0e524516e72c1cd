#include "program/signal_probe.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "program/launch.h"
#include "program/procfs.h"
#include "protocol/futex.h"
#include "protocol/ticks.h"

#define PROBE_NAME "signal-witness"

/* The kernel hands over every ordinary signal that is pending before this one. */
#define SYNC_SIGNAL SIGRTMIN
#define WAKE_SIGNAL (SIGRTMIN + 1)

enum { RECENT = 1000000000 };

static const struct timespec poll_interval = {.tv_nsec = RECENT / 10};

typedef struct probe_state {
    atomic_uint syncs; /* a futex */
    _Atomic pid_t stopped;
    _Atomic uint64_t seen_at[NSIG];
} probe_state;

static probe_state *shared;
static pid_t probe;

/* Whoever signals the host by its name or its arguments must not hit the probe too. */
static void rename_process(size_t arguments_size)
{
    prctl(PR_SET_NAME, PROBE_NAME);
    memset(program_invocation_name, 0, arguments_size);
    if (arguments_size >= sizeof PROBE_NAME)
        memcpy(program_invocation_name, PROBE_NAME, sizeof PROBE_NAME);
}

_Noreturn static void watch_signals(pid_t host, size_t arguments_size)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    closefrom(0); /* with the session's socket, which must close when recording stops */
    rename_process(arguments_size);
    sigset_t all;
    sigfillset(&all);
    while (getppid() == host) {
        const int number = sigtimedwait(&all, NULL, shared->stopped ? &poll_interval : NULL);
        const pid_t stopped = shared->stopped;
        if (stopped && !procfs_is_stopped(stopped))
            kill(host, SIGCONT);
        if (number == SYNC_SIGNAL) {
            shared->syncs++;
            futex_wake(&shared->syncs);
        } else if (number > 0) {
            shared->seen_at[number] = monotonic_now();
        }
    }
    _exit(0);
}

void signal_probe_start(void)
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
        probe = pid;
}

void signal_probe_stop(void)
{
    if (!probe)
        return;
    kill(probe, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(probe, NULL, __WCLONE));
    munmap(shared, sizeof *shared);
    probe = 0;
}

pid_t signal_probe_pid(void)
{
    return probe;
}

void signal_probe_watch_stopped(pid_t pid)
{
    if (!probe)
        return;
    shared->stopped = pid;
    kill(probe, WAKE_SIGNAL);
}

bool signal_probe_saw(int number)
{
    if (!probe)
        return false;
    const uint64_t asked_at = monotonic_now();
    const unsigned syncs = shared->syncs;
    kill(probe, SYNC_SIGNAL);
    while (shared->syncs == syncs && monotonic_now() - asked_at < RECENT)
        futex_wait(&shared->syncs, syncs, &poll_interval);
    return atomic_exchange(&shared->seen_at[number], 0) + RECENT > asked_at;
}
