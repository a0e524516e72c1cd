/* Seeded random numbers, so that a failing test fails again. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <yprof/support/map.h>

static inline uint64_t random_bits(uint64_t *seed)
{
    return yprof_hash(yprof_hash(++*seed) + 1);
}

static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return random_bits(seed) % bound;
}

#endif
