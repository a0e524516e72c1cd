/* An abstract socket can be reached only in the network namespace that it was made in. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program/attach/attach.h"
#include "program/procfs.h"
#include "rings/session_socket.h"

static bool is_own_network(int network)
{
    struct stat theirs;
    struct stat ours;
    return fstat(network, &theirs) != 0 || stat("/proc/self/ns/net", &ours) != 0 ||
           (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino);
}

/* Returns 0 or an errno. An ordinary user has the right to enter only from inside the container's
 * user namespace, which takes a process without threads. */
static int replace_socket(int listener, int network, int users)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const pid_t child = (pid_t)syscall(SYS_clone, (long)CLONE_FILES, 0L, 0L, 0L, 0L);
    if (child == 0) {
        const bool entered =
            setns(network, CLONE_NEWNET) == 0 ||
            (setns(users, CLONE_NEWUSER) == 0 && setns(network, CLONE_NEWNET) == 0);
        const int made = entered ? session_socket_new() : -1;
        syscall(SYS_exit,
                made >= 0 && dup3(made, listener, O_CLOEXEC) >= 0 && close(made) == 0 ? 0 : errno);
    }
    int status = W_EXITCODE(errno, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL));
    return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

bool attach_move_socket(pid_t pid, int listener, yprof_error *error)
{
    const pid_t living = procfs_living_thread(pid);
    const int network = procfs_open(living, "ns/net", O_RDONLY);
    const int users = procfs_open(living, "ns/user", O_RDONLY);
    const int failure = is_own_network(network) ? 0 : replace_socket(listener, network, users);
    if (network >= 0)
        close(network);
    if (users >= 0)
        close(users);
    return !failure || yprof_fail(error,
                                  "cannot enter its network namespace (%s); run yprof as root, or "
                                  "in that namespace",
                                  strerror(failure));
}
