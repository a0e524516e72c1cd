/*
 * realloc_edges: realloc is called with a null pointer, with size zero, with a
 * size that cannot be met, with a size that forces a move and with a smaller
 * size.
 *
 * Right answer (exit status 0):
 *   site_from_null: allocations 1, bytes allocated 1091, leaked bytes 1091
 *   site_then_zero: allocations 1, bytes allocated 1093, leaked bytes 0
 *   site_to_zero: allocations 0, bytes allocated 0, leaked bytes 0
 *   site_then_fail: allocations 1, bytes allocated 1097, leaked bytes 1097
 *   site_fail: allocations 0, bytes allocated 0, leaked bytes 0
 *   site_then_move: allocations 1, bytes allocated 1103, leaked bytes 0
 *   site_move: allocations 1, bytes allocated 1048589, leaked bytes 1048589
 *   site_then_shrink: allocations 1, bytes allocated 9001, leaked bytes 0
 *   site_shrink: allocations 1, bytes allocated 1109, leaked bytes 1109
 * A successful realloc releases the old block and is one allocation of the new
 * size by its caller. A failed one changes nothing. With glibc, size zero
 * frees the block and returns null.
 */
#include <stdint.h>
#include <stdlib.h>

#include "case.h"

static void *volatile nothing;
static volatile size_t too_big = SIZE_MAX / 4;

SITE void *site_from_null(void)
{
    void *p = realloc(nothing, 1091);
    KEEP(p);
    return p;
}

SITE void *site_then_zero(void)
{
    void *p = malloc(1093);
    KEEP(p);
    return p;
}

SITE void *site_to_zero(void *old)
{
    void *p = realloc(old, 0);
    KEEP(p);
    return p;
}

SITE void *site_then_fail(void)
{
    void *p = malloc(1097);
    KEEP(p);
    return p;
}

SITE void *site_fail(void *old)
{
    void *p = realloc(old, too_big);
    KEEP(p);
    return p;
}

SITE void *site_then_move(void)
{
    void *p = malloc(1103);
    KEEP(p);
    return p;
}

SITE void *site_move(void *old)
{
    void *p = realloc(old, 1048589);
    KEEP(p);
    return p;
}

SITE void *site_then_shrink(void)
{
    void *p = malloc(9001);
    KEEP(p);
    return p;
}

SITE void *site_shrink(void *old)
{
    void *p = realloc(old, 1109);
    KEEP(p);
    return p;
}

int main(void)
{
    site_from_null();
    if (site_fail(site_then_fail()) != NULL)
        return 3;
    site_move(site_then_move());
    site_shrink(site_then_shrink());
    if (site_to_zero(site_then_zero()) != NULL)
        return 3;
    return 0;
}
