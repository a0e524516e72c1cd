/*
 * deep_recursion: two functions each allocate at the bottom of the same
 * 5000-frame recursion, so only the outermost frames tell their blocks apart.
 *
 * Right answer (exit status 0):
 *   site_root_a: allocations 3, bytes allocated 12693, leaked bytes 12693
 *   site_root_b: allocations 5, bytes allocated 21205, leaked bytes 21205
 * The figures include callees: the direct caller of malloc is descend.
 */
#include <stdlib.h>

#include "case.h"

static SITE void descend(int depth, size_t size)
{
    if (depth > 1)
        descend(depth - 1, size);
    else
        KEEP(malloc(size));
    KEEP(0);
}

SITE void site_root_a(void)
{
    for (int i = 0; i < 3; i++)
        descend(5000, 4231);
}

SITE void site_root_b(void)
{
    for (int i = 0; i < 5; i++)
        descend(5000, 4241);
}

int main(void)
{
    site_root_a();
    site_root_b();
    return 0;
}
