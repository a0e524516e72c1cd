/*
 * peak_moment: one helper serves two phases that never overlap, and the heap
 * peaks for only an instant, during the second.
 *
 * Right answer (exit status 0):
 *   site_phase_one: allocations 1, bytes allocated 3000017, leaked bytes 0
 *   site_phase_two: allocations 1, bytes allocated 3010001, leaked bytes 0
 *   site_resident: allocations 1, bytes allocated 500009, leaked bytes 500009
 * The figures include callees. At the peak these functions hold 3510010 bytes:
 * site_phase_two 3010001, site_resident 500009, site_phase_one 0.
 */
#include <stdlib.h>

#include "case.h"

static SITE void use_buffer(size_t size)
{
    void *p = malloc(size);
    KEEP(p);
    free(p);
    KEEP(0);
}

SITE void site_phase_one(void)
{
    use_buffer(3000017);
    KEEP(0);
}
SITE void site_phase_two(void)
{
    use_buffer(3010001);
    KEEP(0);
}

SITE void site_resident(void)
{
    for (int i = 0; i < 1; i++)
        KEEP(malloc(500009));
}

int main(void)
{
    site_resident();
    site_phase_one();
    site_phase_two();
    return 0;
}
