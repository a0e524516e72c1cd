/* Picks allocations by a Poisson process over bytes. A block counts one byte more than its size, so
 * that empty ones have a chance too. */
#ifndef MALLOC_SAMPLER_H
#define MALLOC_SAMPLER_H

#include "hooks.h"

typedef struct thread_sampler {
    uint64_t bytes_to_skip; /* until its next sample */
    uint32_t epoch;         /* the rest holds only while this is hooks.epoch */
    uint64_t random;
} thread_sampler;

extern THREAD_LOCAL thread_sampler sampler;

/* For each session. A `mean` of 0 records every block, and `seed` may be NULL. False without
 * memory.
 */
bool sampler_start(uint64_t mean, const char *seed);

INLINE bool sampler_would_skip(size_t size)
{
    return LIKELY(size < sampler.bytes_to_skip) &&
           __builtin_expect_with_probability(sampler.epoch == hooks.epoch, true, 1.0);
}

/* Passes over a block, if it lies before the next sample. */
INLINE bool sampler_skips(size_t size)
{
    if (!sampler_would_skip(size))
        return false;
    sampler.bytes_to_skip -= size + 1;
    return true;
}

/* For a block that is not skipped: how many it stands for, or 0 if it is not picked after all. */
uint32_t sampler_weigh(size_t size);

#endif
