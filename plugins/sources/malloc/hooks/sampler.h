/* Picks allocations by a Poisson process over bytes. A block counts one byte more than its size, so
 * that empty ones have a chance too. */
#ifndef MALLOC_SAMPLER_H
#define MALLOC_SAMPLER_H

#include "hooks.h"

/* Bytes until this thread's next sample. It stays 0 unless the hooks can jump to the allocator. */
extern THREAD_LOCAL uint64_t bytes_to_skip;

/* `seed` may be NULL. */
void sampler_start(uint64_t mean, const char *seed);
/* Not from a hook, since it takes a lock of the C library's. */
void sampler_follow_forks(void);

/* Sends this thread's next allocation to sampler_weigh. */
void sampler_restart(void);

/* Passes over a block, if it lies before the next sample. */
INLINE bool sampler_skips(size_t size)
{
    if (!LIKELY(size < bytes_to_skip))
        return false;
    bytes_to_skip -= size + 1;
    return true;
}

/* How many blocks this one stands for; 0 if it is not picked. */
uint32_t sampler_weigh(size_t size);

#endif
