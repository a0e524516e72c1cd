/*
 * daemon_closefds: a service closes every descriptor above 2, changes
 * directory to /, opens 16 files of its own on the freed numbers and carries
 * on allocating. It never writes to those files.
 *
 * Right answer (exit status 0):
 *   site_before_close: allocations 3, bytes allocated 3057, leaked bytes 3057
 *   site_serving: allocations 3000, bytes allocated 417000, leaked bytes 0
 *   site_after_close: allocations 7, bytes allocated 28889, leaked bytes 28889
 * Exit status 3 means something else wrote into one of its files.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "case.h"

SITE void site_before_close(void)
{
    for (int i = 0; i < 3; i++)
        KEEP(malloc(1019));
}

SITE void site_serving(void)
{
    for (int i = 0; i < 3000; i++) {
        void *p = malloc(139);
        KEEP(p);
        free(p);
    }
}

SITE void site_after_close(void)
{
    for (int i = 0; i < 7; i++)
        KEEP(malloc(4127));
}

int main(void)
{
    int own[16];
    long foreign = 0;

    site_before_close();
    if (close_range(3, ~0u, 0) != 0)
        for (int fd = 3; fd < 1024; fd++)
            close(fd);
    if (chdir("/") != 0)
        return 2;
    for (int i = 0; i < 16; i++)
        if ((own[i] = memfd_create("own", 0)) < 0)
            return 2;
    site_serving();
    site_after_close();
    for (int i = 0; i < 16; i++) {
        struct stat st;
        if (fstat(own[i], &st) != 0)
            return 2;
        foreign += st.st_size;
    }
    if (foreign)
        fprintf(stderr, "%ld foreign bytes in own files\n", foreign);
    return foreign ? 3 : 0;
}
