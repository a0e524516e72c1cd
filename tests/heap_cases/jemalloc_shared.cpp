/*
 * jemalloc_shared: a program linked to the shared jemalloc library uses
 * malloc, operator new (which jemalloc supplies without going through malloc),
 * mallocx, and sdallocx on a block from malloc.
 *
 * Right answer (exit status 0):
 *   site_je_malloc: allocations 7, bytes allocated 29701, leaked bytes 29701
 *   site_je_new: allocations 5, bytes allocated 21265, leaked bytes 21265
 *   site_je_mallocx: allocations 3, bytes allocated 12777, leaked bytes 12777
 *   site_je_sized_free: allocations 1, bytes allocated 4261, leaked bytes 0
 */
#include <jemalloc/jemalloc.h>
#include <stdlib.h>

#include "case.h"

SITE void site_je_malloc(void)
{
    for (int i = 0; i < 7; i++)
        KEEP(malloc(4243));
}

SITE void site_je_new()
{
    for (int i = 0; i < 5; i++)
        KEEP(new char[4253]);
}

SITE void site_je_mallocx()
{
    for (int i = 0; i < 3; i++)
        KEEP(mallocx(4259, 0));
}

SITE void site_je_sized_free()
{
    void *p = malloc(4261);
    KEEP(p);
    sdallocx(p, 4261, 0);
}

int main()
{
    site_je_malloc();
    site_je_new();
    site_je_mallocx();
    site_je_sized_free();
    return 0;
}
