/*
 * fork_no_exec: a parent allocates, then forks three workers that never exec.
 * Each worker frees its copy of one inherited block and leaks blocks of its
 * own.
 *
 * Right answer (exit status 0):
 *   site_parent_before: allocations 5, bytes allocated 5045, leaked bytes 5045
 *   site_inherited: allocations 1, bytes allocated 2003, leaked bytes 2003
 *   site_child_leak: allocations 21, bytes allocated 86079, leaked bytes 86079
 *   site_parent_after: allocations 3, bytes allocated 9003, leaked bytes 9003
 * Totals cover all four processes. A block counts once, in the process that
 * allocated it; a free in a worker does not release the copy in the parent.
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

SITE void site_parent_before(void)
{
    for (int i = 0; i < 5; i++)
        KEEP(malloc(1009));
}

SITE void site_child_leak(void)
{
    for (int i = 0; i < 7; i++)
        KEEP(malloc(4099));
}

SITE void site_parent_after(void)
{
    for (int i = 0; i < 3; i++)
        KEEP(malloc(3001));
}

SITE void *site_inherited(void)
{
    void *p = malloc(2003);
    KEEP(p);
    return p;
}

int main(void)
{
    site_parent_before();
    void *inherited = site_inherited();
    for (int i = 0; i < 3; i++) {
        pid_t pid = fork();
        if (pid == 0) {
            free(inherited);
            site_child_leak();
            exit(0);
        }
        int status;
        if (pid < 0 || waitpid(pid, &status, 0) != pid || status != 0)
            return 2;
    }
    site_parent_after();
    return 0;
}
