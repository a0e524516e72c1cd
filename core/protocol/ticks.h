/* The clocks that records are stamped with. */
#ifndef CORE_PROTOCOL_TICKS_H
#define CORE_PROTOCOL_TICKS_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static inline uint64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Unless it is `ordered`, the processor may read its counter ahead of earlier instructions. */
static inline uint64_t ticks_now(bool counter_trusted, bool ordered)
{
#ifdef __x86_64__
    if (__builtin_expect(counter_trusted, true)) {
        if (ordered)
            __builtin_ia32_lfence();
        return __builtin_ia32_rdtsc();
    }
#else
    (void)counter_trusted, (void)ordered;
#endif
    return monotonic_now();
}

#endif
