/* For programs that lose one block of 1000 bytes. */
#ifndef TESTS_SNAPSHOTS_LOSING_H
#define TESTS_SNAPSHOTS_LOSING_H

#include <string.h>

#include "heap_cases/case.h"

LEAKING_SITE(site_lost, 1000)

/* Overwrites the dead stack, and the registers that an allocation uses. */
static OPAQUE void forget_addresses(void)
{
    char area[65536];
    memset(area, 0, sizeof area);
    KEEP(area);
    churn(2, 2000);
}

static inline void lose_block(void)
{
    site_lost();
    forget_addresses();
}

#endif
