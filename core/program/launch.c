#include "program/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program/check.h"

/* As the kernel has it: sigaction will not touch the C library's own two signals. */
typedef struct raw_action {
    uintptr_t words[4];
} raw_action;

static void swap_action(int number, const raw_action *wanted, raw_action *before)
{
    syscall(SYS_rt_sigaction, number, wanted, before, (size_t)NSIG / 8);
}

/* What the host inherited, before it changed any of it. */
static struct {
    raw_action actions[NSIG];
    sigset_t blocked;
    struct rlimit files;
} inherited;

__attribute__((constructor)) static void save_inherited(void)
{
    for (int number = 1; number < NSIG; number++)
        swap_action(number, NULL, &inherited.actions[number]);
    pthread_sigmask(SIG_SETMASK, NULL, &inherited.blocked);
    getrlimit(RLIMIT_NOFILE, &inherited.files);
}

_Noreturn static void exec_child(char *const *arguments, char *const *variables, int report)
{
    for (int number = 1; number < NSIG; number++)
        swap_action(number, &inherited.actions[number], NULL);
    setrlimit(RLIMIT_NOFILE, &inherited.files);
    pthread_sigmask(SIG_SETMASK, &inherited.blocked, NULL);
    execvpe(arguments[0], arguments, variables);
    const int failure = errno;
    _exit(write(report, &failure, sizeof failure) < 0 ? STATUS_CANNOT_RUN : STATUS_NOT_FOUND);
}

pid_t fork_with_signals_blocked(int exit_signal)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t pid = (pid_t)syscall(SYS_clone, (long)exit_signal, 0L, 0L, 0L, 0L);
    if (pid != 0)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}

void allow_all_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){inherited.files.rlim_max, inherited.files.rlim_max});
}

pid_t launch(char *const *arguments, char *const *variables, int *status, yprof_error *error)
{
    allow_all_descriptors();
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0) {
        *status = cannot_start(arguments[0], errno, error);
        return -1;
    }
    /* posix_spawn can neither ignore a signal nor set a limit. */
    const pid_t pid = fork_with_signals_blocked(SIGCHLD);
    if (pid == 0)
        exec_child(arguments, variables, report[1]);
    int failure = pid < 0 ? errno : 0;
    close(report[1]);
    if (pid > 0 && TEMP_FAILURE_RETRY(read(report[0], &failure, sizeof failure)) > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    close(report[0]);
    if (!failure)
        return pid;
    *status = cannot_start(arguments[0], failure, error);
    return -1;
}
