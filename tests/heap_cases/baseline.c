/*
 * baseline: one thread leaks from one function, allocates and frees from
 * another, and returns from main.
 *
 * Right answer (exit status 0):
 *   site_leak: allocations 7, bytes allocated 28693, leaked bytes 28693
 *   site_churn: allocations 1000, bytes allocated 131000, leaked bytes 0
 */
#include <stdlib.h>

#include "case.h"

SITE void site_leak(void)
{
    for (int i = 0; i < 7; i++)
        KEEP(malloc(4099));
}

SITE void site_churn(void)
{
    for (int i = 0; i < 1000; i++) {
        void *p = malloc(131);
        KEEP(p);
        free(p);
    }
}

int main(void)
{
    site_leak();
    site_churn();
    return 0;
}
