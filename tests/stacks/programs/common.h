#ifndef TESTS_STACKS_PROGRAMS_COMMON_H
#define TESTS_STACKS_PROGRAMS_COMMON_H

#include <stdlib.h>

/* A function that keeps its own frame and name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define INLINED static inline __attribute__((always_inline))

#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

/* Tests find an allocation by its size. */
#define ALLOCATE(bytes)                                                                            \
    do {                                                                                           \
        void *const block = malloc(bytes);                                                         \
        KEEP(block);                                                                               \
        free(block);                                                                               \
    } while (0)

#endif
