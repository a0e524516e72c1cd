/* Runs its arguments as Go does, past the C library. */
#include <sys/syscall.h>
#include <sys/wait.h>

#include "heap_cases/case.h"

int main(int count, char **arguments)
{
    EXPECT(count > 1);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
        _exit((int)syscall(SYS_execve, arguments[1], arguments + 1, environ));
    int status = 0;
    EXPECT(wait(&status) > 0 && status == 0);
    return 0;
}
