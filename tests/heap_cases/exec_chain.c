/*
 * exec_chain: one process replaces itself twice, first keeping its environment
 * and then with an empty one. The last image starts a fourth with posix_spawn.
 *
 * Right answer (exit status 0):
 *   site_stage0: allocations 3, bytes allocated 3039, leaked bytes 3039
 *   site_stage1: allocations 5, bytes allocated 10055, leaked bytes 10055
 *   site_stage2_empty_env: allocations 7, bytes allocated 21077, leaked bytes 21077
 *   site_spawned: allocations 9, bytes allocated 36117, leaked bytes 36117
 * Blocks still live when an image is replaced count as leaked. Run it by a
 * path that contains a slash.
 */
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "case.h"

SITE void site_stage0(void)
{
    for (int i = 0; i < 3; i++)
        KEEP(malloc(1013));
}

SITE void site_stage1(void)
{
    for (int i = 0; i < 5; i++)
        KEEP(malloc(2011));
}

SITE void site_stage2_empty_env(void)
{
    for (int i = 0; i < 7; i++)
        KEEP(malloc(3011));
}

SITE void site_spawned(void)
{
    for (int i = 0; i < 9; i++)
        KEEP(malloc(4013));
}

int main(int argc, char **argv)
{
    char *empty[] = {NULL};
    char *next[] = {argv[0], NULL, NULL};
    pid_t pid;
    int status;

    switch (argc > 1 ? argv[1][0] : '0') {
    case '0':
        site_stage0();
        next[1] = "1";
        execv(argv[0], next);
        return 2;
    case '1':
        site_stage1();
        next[1] = "2";
        execve(argv[0], next, empty);
        return 2;
    case '2':
        site_stage2_empty_env();
        next[1] = "3";
        if (posix_spawn(&pid, argv[0], NULL, NULL, next, environ) != 0)
            return 2;
        return waitpid(pid, &status, 0) == pid && status == 0 ? 0 : 2;
    default:
        site_spawned();
        return 0;
    }
}
