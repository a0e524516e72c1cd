/* What all hooks share. Each calls the definition that it interposes, so the program keeps
 * its allocator. */
#ifndef MALLOC_HOOKS_H
#define MALLOC_HOOKS_H

#include <stdatomic.h>
#include <yprof/runtime.h>

#define EXPORT __attribute__((visibility("default")))
#define INLINE __attribute__((always_inline)) static inline
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#define LIKELY(condition) __builtin_expect(!!(condition), true)

/* A hook's fast path ends in a tail call to its slow path, which records. So the slow path sees the
 * hook's caller as its own. */
#define SLOW_PATH __attribute__((noinline)) static

typedef struct hook_state {
    /* The allocator's; until the hooks have started, functions that start them. */
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void (*free)(void *block);

    bool started;
    bool libc_allocates; /* and so the allocator never calls the hooks itself */
    uint64_t sample;     /* mean bytes between samples, or 0 */
    uint32_t heap;       /* 0 if nothing records */
    uint32_t mmap_heap;
    const void *allocator; /* its module */
    yprof_runtime runtime;
} hook_state;

extern hook_state hooks __attribute__((visibility("hidden")));

/* The block that this thread got last, recorded or not. */
extern THREAD_LOCAL const void *last_block;

void hooks_start(void);

/* The definition after ours, or NULL. It may be in a library that the program opened privately. */
void *find_next(const char *name);
extern THREAD_LOCAL bool finding_next;
/* Searches only the global scope, or the library that `scope` is a handle of. */
void *find_shared(void *scope, const char *name);
/* Identifies the executable or library that holds an address; NULL for none. */
const void *module_of(const void *address);

/* Slots are filled when the hooks start, where possible: a later look-up clears the program's
 * dlerror, and waits for any thread that is inside dlopen. */
typedef struct next_slot {
    const char *name;
    _Atomic(void *) definition;
} next_slot;

#define NEXT_FROM(look_up, function)                                                               \
    ({                                                                                             \
        static next_slot slot __attribute__((section("next_slots"), used)) = {#function};          \
        if (!slot.definition)                                                                      \
            slot.definition = (look_up);                                                           \
        (__typeof__(&(function)))slot.definition;                                                  \
    })

/* The next definition of a function. A program that asks whether one exists always finds ours, so
 * there may have to be a fallback. */
#define NEXT_OR(fallback, function) NEXT_FROM(find_next(#function) ?: (void *)(fallback), function)
#define NEXT(function) NEXT_OR(NULL, function)

#define WITH_OWN_DEPTH(by, call)                                                                   \
    ({                                                                                             \
        const unsigned outer_depth = yprof_own_depth;                                              \
        yprof_own_depth = outer_depth + (by);                                                      \
        const __auto_type call_result = (call);                                                    \
        yprof_own_depth = outer_depth;                                                             \
        call_result;                                                                               \
    })

/* Evaluates a call without recording the calls that it makes to the hooks. */
#define UNRECORDED(call) WITH_OWN_DEPTH(1, call)

/* For hooks.malloc, calloc and realloc. The C library's never call the hooks, so a signal handler
 * that interrupts them is recorded. */
#define FROM_ALLOCATOR(call) WITH_OWN_DEPTH(!hooks.libc_allocates, call)

#endif
