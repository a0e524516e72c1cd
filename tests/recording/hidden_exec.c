/* hidden_exec HOW COMMAND...: runs the command with an empty environment, past the C library's
 * exec. HOW is one of these:
 * - syscall: in a child, through the function of that name;
 * - waitpid: in a child, by the processor's own instruction, as Go does;
 * - raw: the same, and it waits and exits by that instruction too;
 * - second: the same, after another child that keeps the environment;
 * - self: in this process, by that instruction;
 * - rename: not at all, but it takes the command's name and exits by that instruction. */
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "heap_cases/case.h"

static long raw_call(long number, long first, void *second, void *third)
{
#ifdef __x86_64__
    __asm__ volatile("xor %%r10d, %%r10d; syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third)
                     : "rcx", "r10", "r11", "memory");
    return number;
#else
    return syscall(number, first, second, third, 0);
#endif
}

int main(int count, char **arguments)
{
    EXPECT(count > 2);
    const char *how = arguments[1];
    char *nothing[] = {NULL};
    if (strcmp(how, "rename") == 0)
        raw_call(SYS_exit_group, prctl(PR_SET_NAME, arguments[2]), NULL, NULL);
    const bool second = strcmp(how, "second") == 0;
    if (second && raw_call(SYS_clone, SIGCHLD, NULL, NULL) == 0)
        raw_call(SYS_execve, (long)arguments[2], arguments + 2, environ);
    if (second)
        raw_call(SYS_wait4, -1, NULL, NULL);
    if (strcmp(how, "self") == 0 || raw_call(SYS_clone, SIGCHLD, NULL, NULL) == 0) {
        if (strcmp(how, "syscall") == 0)
            syscall(SYS_execve, arguments[2], arguments + 2, nothing);
        raw_call(SYS_execve, (long)arguments[2], arguments + 2, nothing);
        _exit(127);
    }
    if (second || strcmp(how, "raw") == 0)
        raw_call(SYS_exit_group, raw_call(SYS_wait4, -1, NULL, NULL) < 0, NULL, NULL);
    return wait(NULL) < 0;
}
