/* Keeps functions and blocks as they are written. */
#ifndef TESTS_SITES_SITE_H
#define TESTS_SITES_SITE_H

#include <stdlib.h>

#define WHOLE __attribute__((noinline))

static inline __attribute__((always_inline)) void *keep(void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

#endif
