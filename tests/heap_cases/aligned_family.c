/*
 * aligned_family: each of the less common C allocation functions makes one
 * block that is never freed.
 *
 * Right answer (exit status 0):
 *   site_aligned_alloc: allocations 1, bytes allocated 4288, leaked bytes 4288
 *   site_posix_memalign: allocations 1, bytes allocated 4157, leaked bytes 4157
 *   site_memalign: allocations 1, bytes allocated 4159, leaked bytes 4159
 *   site_valloc: allocations 1, bytes allocated 4177, leaked bytes 4177
 *   site_reallocarray: allocations 1, bytes allocated 4193, leaked bytes 4193
 *   site_calloc: allocations 1, bytes allocated 4213, leaked bytes 4213
 *   site_strdup: allocations 1, bytes allocated 4201, leaked bytes 4201
 *   site_malloc_zero: allocations 1, bytes allocated 0, leaked bytes 0
 * Sizes are the sizes requested. Exit status 3 means a block was missing or
 * misaligned.
 */
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "case.h"

static char text[4201];

SITE void *site_aligned_alloc(void)
{
    void *p = aligned_alloc(64, 64 * 67);
    KEEP(p);
    return p;
}

SITE void *site_posix_memalign(void)
{
    void *p;
    return posix_memalign(&p, 256, 4157) == 0 ? p : NULL;
}

SITE void *site_memalign(void)
{
    void *p = memalign(128, 4159);
    KEEP(p);
    return p;
}

SITE void *site_valloc(void)
{
    void *p = valloc(4177);
    KEEP(p);
    return p;
}

SITE void *site_reallocarray(void)
{
    void *p = reallocarray(NULL, 7, 599);
    KEEP(p);
    return p;
}

SITE void *site_calloc(void)
{
    void *p = calloc(11, 383);
    KEEP(p);
    return p;
}

SITE void *site_strdup(void)
{
    void *p = strdup(text);
    KEEP(p);
    return p;
}

SITE void *site_malloc_zero(void)
{
    void *p = malloc(0);
    KEEP(p);
    return p;
}

static int is_misaligned(void *p, uintptr_t alignment)
{
    return p == NULL || (uintptr_t)p % alignment != 0;
}

int main(void)
{
    int wrong = 0;
    memset(text, 'x', sizeof text - 1);
    wrong |= is_misaligned(site_aligned_alloc(), 64);
    wrong |= is_misaligned(site_posix_memalign(), 256);
    wrong |= is_misaligned(site_memalign(), 128);
    wrong |= is_misaligned(site_valloc(), 4096);
    wrong |= is_misaligned(site_reallocarray(), 16);
    wrong |= is_misaligned(site_calloc(), 16);
    wrong |= is_misaligned(site_strdup(), 1);
    wrong |= is_misaligned(site_malloc_zero(), 1);
    return wrong ? 3 : 0;
}
