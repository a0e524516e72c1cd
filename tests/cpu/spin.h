/* Work of a known CPU time, however busy the machine is. */
#ifndef TESTS_CPU_SPIN_H
#define TESTS_CPU_SPIN_H

#include <stdint.h>
#include <string.h>
#include <time.h>

#include "heap_cases/case.h"

#define INLINE static inline __attribute__((always_inline))

INLINE int64_t cpu_microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Repeats the statement that follows for that much of the thread's CPU time. */
#define FOR_MICROSECONDS(length)                                                                   \
    for (const int64_t end = cpu_microseconds() + (length); cpu_microseconds() < end;)

/* A macro, since an inlined function would have a frame of its own. */
#define COMPUTE(steps)                                                                             \
    for (uint64_t step = 0, value = 1; step < (steps); step++, value *= value + 3)                 \
    __asm__ volatile("" : "+r"(value))

/* Defines a function that computes for some milliseconds. */
#define SPINNER(name)                                                                              \
    static OPAQUE void name(int milliseconds)                                                      \
    {                                                                                              \
        FOR_MICROSECONDS (milliseconds *INT64_C(1000))                                             \
            COMPUTE(50000);                                                                        \
    }

typedef struct mode {
    const char *name;
    void (*run)(void);
} mode;

static inline int run_mode(const mode *modes, const char *name)
{
    while (modes->name && strcmp(modes->name, name ?: "") != 0)
        modes++;
    EXPECT(modes->name);
    modes->run();
    return 0;
}

#endif
