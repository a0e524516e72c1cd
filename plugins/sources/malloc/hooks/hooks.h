/* What all hooks share. Each calls the function that it stands before, so the program keeps its
 * allocator. Allocators' functions call each other, and only the outermost call counts. */
#ifndef MALLOC_HOOKS_H
#define MALLOC_HOOKS_H

#include <stdatomic.h>
#include <string.h>
#include <yprof/hooks.h>

#define EXPORT __attribute__((visibility("default")))
#define INLINE __attribute__((always_inline)) static inline
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), true)

/* One hook serves functions of many types. It passes on all six registers that can hold their
 * arguments, and the one that holds their result. */
typedef uintptr_t word;
typedef word any_fn(word a, word b, word c, word d, word e, word f);
typedef word hook_fn(yprof_hooked hooked, word a, word b, word c, word d, word e, word f);

#define PARAMETERS yprof_hooked hooked, word a, word b, word c, word d, word e, word f
#define ARGUMENTS hooked, a, b, c, d, e, f

INLINE word call_original(PARAMETERS)
{
    return ((any_fn *)yprof_definition_of(hooked)->original)(a, b, c, d, e, f);
}

typedef struct hook_state {
    uint64_t sample; /* mean bytes between samples, or 0 */
    uint32_t epoch;  /* counts the sessions */
    uint32_t heap;   /* 0 if nothing records */
    uint32_t mmap_heap;
    bool started_late; /* calls may be under way that passed no hook */
    bool has_own_blocks;
    yprof_runtime runtime;
} hook_state;

extern hook_state hooks __attribute__((visibility("hidden")));

/* Reads the session's settings. False, after a refusal, if the program cannot be recorded. */
bool hooks_start(const yprof_runtime *runtime);

/* Whether the program has a sanitizer that replaces the allocator. That also replaces most of the C
 * library, which does not work before its own constructor. */
bool has_sanitizer(void);

/* Whether this code belongs to the C library or to an allocator's library. */
bool is_allocators_code(const void *address);

/* The kernel leaves more than this between a signal handler and the code that it interrupts. */
enum { MIN_SIGNAL_FRAME = 1024 };

/* Whether another hooked call has led to this one. A signal handler's calls are its own. */
INLINE bool is_nested(void)
{
    const void *outer = yprof_outer_call;
    return !LIKELY(!outer) && ((uintptr_t)outer - (uintptr_t)YPROF_CALLER < MIN_SIGNAL_FRAME ||
                               hooks.runtime.is_nested(YPROF_CALLER, outer));
}

/* Makes the call as the outermost one. */
INLINE word call_outermost(PARAMETERS)
{
    const void *interrupted = yprof_outer_call;
    yprof_outer_call = YPROF_CALLER;
    const word result = call_original(ARGUMENTS);
    yprof_outer_call = interrupted;
    return result;
}

#endif
