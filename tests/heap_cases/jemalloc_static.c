/*
 * jemalloc_static: jemalloc is linked into the executable, so malloc and free
 * are defined by the program itself and come before every shared library in
 * symbol lookup.
 *
 * Right answer (exit status 0):
 *   site_builtin_leak: allocations 7, bytes allocated 29897, leaked bytes 29897
 *   site_builtin_churn: allocations 100, bytes allocated 18100, leaked bytes 0
 */
#include <stdlib.h>

#include "case.h"

SITE void site_builtin_leak(void)
{
    for (int i = 0; i < 7; i++)
        KEEP(malloc(4271));
}

SITE void site_builtin_churn(void)
{
    for (int i = 0; i < 100; i++) {
        void *p = malloc(181);
        KEEP(p);
        free(p);
    }
}

int main(void)
{
    site_builtin_leak();
    site_builtin_churn();
    return 0;
}
