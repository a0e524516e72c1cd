/* What the programs that die abruptly allocate first. */
#ifndef TESTS_HEAP_CASES_BEFORE_CRASH_H
#define TESTS_HEAP_CASES_BEFORE_CRASH_H

#include "case.h"

static SITE void site_early(void)
{
    for (int i = 0; i < 2000; i++) {
        void *p = malloc(137);
        KEEP(p);
        free(p);
    }
}

static SITE void site_last(void)
{
    for (int i = 0; i < 7; i++)
        KEEP(malloc(1048583));
}

#endif
