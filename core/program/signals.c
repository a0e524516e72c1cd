#include "program/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "program/procfs.h"
#include "program/signal_probe.h"

typedef struct caught_signal {
    int number;
    bool ends; /* it asks a process to end */

    bool caught;
    struct sigaction before;
    atomic_bool arrived;
    atomic_int sender; /* a pid, or 0 */
} caught_signal;

static caught_signal signals[] = {
    {SIGINT, .ends = true},
    {SIGTERM, .ends = true},
    {SIGQUIT, .ends = true},
    {SIGHUP, .ends = true},
    {SIGUSR1},
    {SIGUSR2},
    {SIGALRM},
    {SIGWINCH},
    {SIGTSTP},
    {SIGCHLD},
};

#define EACH_SIGNAL(each)                                                                          \
    caught_signal *each = signals;                                                                 \
    each < signals + YPROF_COUNT(signals);                                                         \
    each++

static uv_async_t *loop_wake;
static void (*prepare_stop)(void *data);
static bool stop_requested;

static void on_signal(int number, siginfo_t *origin, void *context)
{
    (void)context;
    const int error = errno;
    for (EACH_SIGNAL(each)) {
        if (each->number == number) {
            each->sender = origin->si_code > 0 ? 0 : origin->si_pid;
            each->arrived = true;
        }
    }
    uv_async_send(loop_wake);
    errno = error;
}

void signals_catch(uv_async_t *wake, int kept, void (*before_stop)(void *data))
{
    prepare_stop = before_stop;
    loop_wake = wake;
    const struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigset_t caught;
    sigemptyset(&caught);
    for (EACH_SIGNAL(each)) {
        sigaction(each->number, NULL, &each->before);
        each->arrived = false;
        each->caught = each->number != kept;
        if (each->caught) {
            sigaction(each->number, &ours, NULL);
            sigaddset(&caught, each->number);
        }
    }
    pthread_sigmask(SIG_UNBLOCK, &caught, NULL);
}

void signals_restore(void)
{
    for (EACH_SIGNAL(each)) {
        if (each->caught)
            sigaction(each->number, &each->before, NULL);
        each->caught = false;
    }
}

static void stop_host(int number)
{
    prepare_stop(loop_wake->data);
    struct sigaction ours;
    const bool replaced = sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours) == 0;
    raise(number);
    if (replaced)
        sigaction(number, &ours, NULL);
    stop_requested = false;
}

static bool program_missed(const caught_signal *signal, pid_t pid)
{
    if (signal_probe_saw(signal->number) && getpgid(pid) == getpgrp())
        return false;
    /* From inside the tree it was meant for a parent. */
    return !procfs_is_descendant(signal->sender);
}

bool signals_forward(pid_t pid)
{
    bool ends = false;
    for (EACH_SIGNAL(each)) {
        if (!atomic_exchange(&each->arrived, false) || each->number == SIGCHLD)
            continue;
        if (pid && program_missed(each, pid))
            kill(pid, each->number);
        if (each->before.sa_handler == SIG_IGN)
            continue;
        ends |= each->ends;
        stop_requested |= each->number == SIGTSTP;
        if (stop_requested && !pid)
            stop_host(SIGTSTP);
    }
    return ends;
}

/* Whether a shell would have taken the terminal back, had the program been its own child. */
static bool shell_waits(pid_t foreground, pid_t group, int number)
{
    const bool has_terminal = foreground == getpgrp() || foreground == group;
    return has_terminal && (number == SIGTSTP || getpgrp() == getpid());
}

void signals_follow_stop(pid_t pid, int number)
{
    const int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    const pid_t foreground = tcgetpgrp(terminal);
    const pid_t group = getpgid(pid); /* its own, if it is a shell with job control */
    if (stop_requested || shell_waits(foreground, group, number)) {
        signal_probe_watch_stopped(pid);
        stop_host(number);
        signal_probe_watch_stopped(0);
        if (foreground == group && tcgetpgrp(terminal) == getpgrp())
            tcsetpgrp(terminal, group);
        if (procfs_is_stopped(pid))
            kill(group == pid ? -group : pid, SIGCONT);
    }
    if (terminal >= 0)
        close(terminal);
}
