/* What keeps yprof out of a running process, each with its remedy. */
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hooks/planner.h"
#include "program/attach/attach.h"
#include "program/check.h"
#include "program/procfs.h"

static bool check_state(pid_t pid, pid_t living, yprof_error *error)
{
    const int64_t process = procfs_status(pid, "Tgid", 0);
    if (process < 0)
        return yprof_fail(error, "there is no such process; in a container it has another pid "
                                 "than outside, so look it up where yprof runs");
    if (process != pid)
        return yprof_fail(error, "that is a thread; name its process, %d", (int)process);
    if (pid == getpid())
        return yprof_fail(error, "that is yprof itself");
    if (procfs_has_ended(living))
        return yprof_fail(error, "it has ended");
    if (procfs_status(living, "VmSize", 0) < 0)
        return yprof_fail(error, "it is a thread of the kernel, and has no heap");
    const pid_t tracer = (pid_t)procfs_status(living, "TracerPid", 0);
    if (tracer > 0) {
        char *command = procfs_command(tracer);
        yprof_fail(error, "it is already traced by pid %d (%.100s); detach that first", tracer,
                   command);
        free(command);
        return false;
    }
    return !procfs_is_stopped(living) ||
           yprof_fail(error, "it is stopped; let it go on first, with: kill -CONT %d", pid);
}

static int ptrace_scope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    const int digit = file ? fgetc(file) : EOF;
    if (file)
        fclose(file);
    return digit == EOF ? 0 : digit - '0';
}

static bool explain_denial(pid_t living, yprof_error *error)
{
    const int scope = ptrace_scope();
    if (scope >= 3)
        return yprof_fail(error, "kernel.yama.ptrace_scope is 3, which forbids attaching until the "
                                 "next boot; start the program under yprof");
    if (geteuid() == 0)
        return yprof_fail(error, "root may not trace it here; a container needs the capability "
                                 "SYS_PTRACE (docker run --cap-add SYS_PTRACE)");
    for (int kind = 0; kind < 3; kind++) { /* real, effective and saved */
        const uid_t owner = (uid_t)procfs_status(living, "Uid", kind);
        const struct passwd *user = getpwuid(owner);
        if (owner != geteuid())
            return yprof_fail(error, "it belongs to another user (%s, uid %u); run yprof as root",
                              user ? user->pw_name : "no name", owner);
    }
    if (scope)
        return yprof_fail(error,
                          "kernel.yama.ptrace_scope is %d, which leaves attaching to root; run "
                          "yprof as root, or allow it with: sysctl kernel.yama.ptrace_scope=0",
                          scope);
    return yprof_fail(error, "it has changed its user or group, has capabilities, or has made "
                             "itself undumpable; run yprof as root");
}

/* Opening its memory takes the same rights as tracing it. */
static bool check_rights(pid_t living, yprof_error *error)
{
    const int memory = procfs_open(living, "mem", O_RDWR);
    if (memory < 0)
        return errno == EACCES || errno == EPERM
                   ? explain_denial(living, error)
                   : yprof_fail(error, "cannot open its memory: %s", strerror(errno));
    close(memory);
    return true;
}

static bool check_program(pid_t living, yprof_error *error)
{
    const int file = procfs_open(living, "exe", O_RDONLY);
    if (file < 0)
        return true;
    char *path = procfs_program(living);
    const char *obstacle = format_obstacle(file, path ?: "");
    close(file);
    free(path);
    return !obstacle ||
           yprof_fail(error, "it %s; build it for 64 bits, linked dynamically to glibc", obstacle);
}

/* Its second stack would not allow the return to where the thread was. */
static bool check_shadow_stack(pid_t living, yprof_error *error)
{
    return !procfs_has_shadow_stack(living) ||
           yprof_fail(error, "it runs with a shadow stack; start it without one "
                             "(GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK), or under yprof");
}

bool attach_check(pid_t pid, yprof_error *error)
{
    const pid_t living = procfs_living_thread(pid);
    return check_state(pid, living, error) && check_rights(living, error) &&
           check_program(living, error) && check_shadow_stack(living, error) &&
           attach_check_sandbox(pid, &(uint32_t){0}, error) &&
           (hooks_can_work() ||
            yprof_fail(
                error,
                "this system lets no process change its code; start the program under yprof"));
}
