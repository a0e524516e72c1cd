/* spawn_kinds: every way to start a process, with the environment as it came and then without.
 * Each child leaks one block. Failed attempts must not look like missing processes. */
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "case.h"

LEAKING_SITE(site_executed, 5021)
LEAKING_SITE(site_forked, 5023)
LEAKING_SITE(site_parent, 5039)

static char *self;

static void await(long child)
{
    int status = 0;
    EXPECT(child > 0 && waitpid((pid_t)child, &status, 0) == child && status == 0);
}

static void execute_in(int way)
{
    char *arguments[] = {self, "child", NULL};
    char *none[] = {NULL};
    execl("/nonexistent", "nonexistent", NULL);
    if (way == 0)
        execlp(self, self, "child", NULL);
    else if (way == 1)
        execle(self, self, "child", NULL, none);
    else if (way == 2)
        fexecve(open(self, O_RDONLY), arguments, none);
    else
        execveat(AT_FDCWD, self, arguments, none, 0);
    _exit(2);
}

OPAQUE static void execute_after_vfork(int way)
{
    const pid_t child = vfork();
    if (child == 0)
        execute_in(way);
    await(child);
}

static void execute(void)
{
    for (int way = 0; way < 4; way++) {
        execute_after_vfork(way);
        const pid_t child = fork();
        if (child == 0)
            execute_in(way);
        await(child);
    }
    pid_t child = 0;
    char *arguments[] = {self, "child", NULL};
    EXPECT(posix_spawnp(&child, "nonexistent", NULL, NULL, arguments, environ) != 0);
    EXPECT(posix_spawnp(&child, self, NULL, NULL, arguments, environ) == 0);
    await(child);
}

/* Older C libraries have only the plain form. */
static void spawn_for_pidfd(void)
{
    char *arguments[] = {self, "child", NULL};
    int child = 0;
#if __GLIBC_PREREQ(2, 39)
    siginfo_t ending;
    EXPECT(pidfd_spawnp(&child, "nonexistent", NULL, NULL, arguments, environ) != 0);
    EXPECT(pidfd_spawn(&child, self, NULL, NULL, arguments, environ) == 0);
    EXPECT(waitid(P_PIDFD, (id_t)child, &ending, WEXITED) == 0 && ending.si_status == 0);
#else
    EXPECT(posix_spawn(&child, self, NULL, NULL, arguments, environ) == 0);
    await(child);
#endif
}

static void through_shell(void)
{
    char command[4200];
    snprintf(command, sizeof command, "'%s' child && echo \"it's $0\"", self);
    FILE *output = popen(command, "r");
    EXPECT(fgets(command, sizeof command, output) && strcmp(command, "it's sh\n") == 0);
    EXPECT(pclose(output) == 0);
    snprintf(command, sizeof command, "'%s' child; exit 5", self);
    EXPECT(system(command) == W_EXITCODE(5, 0));
}

static void fork_past_the_library(void)
{
    const long child = syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        site_forked();
        syscall(SYS_exit_group, 0);
    }
    await(child);
}

int main(int count, char **arguments)
{
    self = arguments[0];
    if (count > 1) {
        site_executed();
        return 0;
    }
    for (int round = 0; round < 2; round++) {
        execute();
        spawn_for_pidfd();
        through_shell();
        fork_past_the_library();
        site_parent();
        clearenv();
        putenv((char *)"LD_PRELOAD=");
    }
    return 0;
}
