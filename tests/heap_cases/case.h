/* For programs with known heap figures. A row of expected.tsv covers every allocation whose
 * innermost site_* function it names. */
#ifndef TESTS_HEAP_CASES_CASE_H
#define TESTS_HEAP_CASES_CASE_H

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define OPAQUE __attribute__((noinline, disable_tail_calls))
#else
#define OPAQUE __attribute__((noinline, noipa))
#endif

#ifdef __cplusplus
#define SITE extern "C" OPAQUE
#else
#define SITE OPAQUE
#endif

/* Makes a block observable, so that the call that made it is kept. */
#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

/* Defines a site that leaks one block. */
#define LEAKING_SITE(name, bytes)                                                                  \
    SITE void name(void)                                                                           \
    {                                                                                              \
        KEEP(malloc(bytes));                                                                       \
    }

/* Exit status 3 means that the program saw its own behaviour changed. */
#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "line %d: not so: %s\n", __LINE__, #condition);                        \
            _exit(3);                                                                              \
        }                                                                                          \
    } while (0)

/* Allocates and frees, `rounds` times. A million rounds go several times round any ring. */
static inline __attribute__((always_inline)) void churn(int rounds, size_t bytes)
{
    for (int i = 0; i < rounds; i++) {
        void *block = malloc(bytes);
        KEEP(block);
        free(block);
    }
}

#endif
