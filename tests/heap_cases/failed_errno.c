/*
 * failed_errno: allocations that cannot succeed must return null and set
 * ENOMEM, and with glibc a long run of small successful malloc and free calls
 * leaves errno as it was.
 *
 * Right answer (exit status 0):
 *   site_failures: allocations 0, bytes allocated 0, leaked bytes 0
 *   site_errno_kept: allocations 3000, bytes allocated 489000, leaked bytes 0
 * Exit status 3 means a result or errno was wrong.
 */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "case.h"

static volatile size_t too_big = SIZE_MAX / 4;
#define ERRNO (*(volatile int *)&errno)

SITE int site_failures(void)
{
    int wrong = 0;
    void *p;
    ERRNO = 0;
    p = malloc(too_big);
    KEEP(p);
    wrong += p != NULL || ERRNO != ENOMEM;
    ERRNO = 0;
    p = calloc(too_big, 16);
    KEEP(p);
    wrong += p != NULL || ERRNO != ENOMEM;
    ERRNO = 0;
    p = reallocarray(NULL, too_big, 16);
    KEEP(p);
    wrong += p != NULL || ERRNO != ENOMEM;
    wrong += posix_memalign(&p, 24, 100) != EINVAL;
    return wrong;
}

SITE int site_errno_kept(void)
{
    int changed = 0;
    for (int i = 0; i < 3000; i++) {
        ERRNO = EDOM;
        void *p = malloc(163);
        KEEP(p);
        changed += ERRNO != EDOM;
        ERRNO = EDOM;
        free(p);
        KEEP(0);
        changed += ERRNO != EDOM;
    }
    return changed;
}

int main(void)
{
    int wrong = site_failures(), changed = site_errno_kept();
    if (wrong || changed)
        fprintf(stderr, "wrong failures %d, errno changed %d\n", wrong, changed);
    return wrong || changed ? 3 : 0;
}
