/* Records what a call to the allocator did. A free is published before the allocator sees it, and
 * an allocation before the program does, so events on one address keep their order. */
#ifndef MALLOC_BLOCK_EVENTS_H
#define MALLOC_BLOCK_EVENTS_H

#include <malloc.h>
#include <stdlib.h>
#include <sys/single_threaded.h>

#include "marks.h"
#include "sampler.h"

/* Returns the block. */
INLINE void *report_allocated(void *block, size_t size)
{
    last_block = block;
    if (LIKELY(!hooks.sample)) {
        if (block && !yprof_own_depth)
            hooks.runtime.allocated(hooks.heap, (uintptr_t)block, size, YPROF_CALLER);
        return block;
    }
    /* Even a call that is not recorded uses up its sample, or the next would be picked for it. */
    const uint32_t weight = sampler_weigh(size);
    if (weight && block && !yprof_own_depth) {
        mark((uintptr_t)block);
        hooks.runtime.sampled(hooks.heap, (uintptr_t)block, size, weight, YPROF_CALLER);
    }
    return block;
}

/* For the result of a call whose own calls to the hooks are recorded. Clear `last_block` before it.
 */
INLINE void *report_unless_reported(void *block, size_t size)
{
    return block == last_block ? block : report_allocated(block, size);
}

/* For a block that is about to be freed: unmarks it, and returns whether the host may know it. */
INLINE bool untrack(const void *block)
{
    return block && hooks.heap && (!hooks.sample || unmark((uintptr_t)block));
}

INLINE void report_freed(const void *block)
{
    if (untrack(block))
        hooks.runtime.freed(hooks.heap, (uintptr_t)block);
}

void record_free(void *block);

INLINE void free_block(void *block)
{
    if (LIKELY(hooks.sample && surely_unmarked((uintptr_t)block)))
        hooks.free(block);
    else
        record_free(block);
}

/* A realloc in progress. */
typedef struct resize {
    uintptr_t old; /* 0 if the host does not know it */
    bool announced;
} resize;

INLINE resize resize_begin(const void *block)
{
    if (!untrack(block))
        return (resize){0};
    if (__libc_single_threaded && !hooks.sample && !yprof_own_depth)
        return (resize){(uintptr_t)block, false};
    hooks.runtime.move(hooks.heap, (uintptr_t)block, YPROF_MOVING);
    return (resize){(uintptr_t)block, true};
}

/* Returns the block. Without one the call failed, unless it was asked to free, with a size of 0. */
INLINE void *resize_end(resize call, void *block, size_t size)
{
    if (call.old && block && !hooks.sample && !yprof_own_depth) {
        hooks.runtime.reallocated(hooks.heap, call.old, call.announced, (uintptr_t)block, size,
                                  YPROF_CALLER);
        return block;
    }
    const bool gone = block || !size;
    if (call.announced)
        hooks.runtime.move(hooks.heap, call.old, gone ? YPROF_MOVED : YPROF_NOT_MOVED);
    else if (call.old && gone)
        hooks.runtime.freed(hooks.heap, call.old);
    if (call.old && !gone && hooks.sample)
        mark(call.old);
    return report_allocated(block, size);
}

/* A size that overflows is one that no allocator can meet. */
INLINE size_t product(size_t count, size_t size)
{
    size_t bytes = 0;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* These define hooks by their parameters, the arguments to pass on, and the size. */
#define ALLOCATES_OR(fallback, name, parameters, arguments, size)                                  \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        return report_allocated(UNRECORDED(NEXT_OR(fallback, name) arguments), size);              \
    }
#define ALLOCATES(...) ALLOCATES_OR(NULL, __VA_ARGS__)

#define RESIZES_OR(fallback, name, parameters, arguments, size)                                    \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        const resize call = yprof_own_depth ? (resize){0} : resize_begin(block);                   \
        return resize_end(call, UNRECORDED(NEXT_OR(fallback, name) arguments), size);              \
    }
#define RESIZES(...) RESIZES_OR(NULL, __VA_ARGS__)

/* The look-up may itself free an old error message through the hook; that block is leaked. */
#define FREES(name, parameters, arguments)                                                         \
    EXPORT void name parameters                                                                    \
    {                                                                                              \
        report_freed(block);                                                                       \
        if (!finding_next)                                                                         \
            NEXT_OR(hooks.free, name) arguments;                                                   \
    }

#define ALLOCATES_INTO(name)                                                                       \
    EXPORT int name(void **block, size_t alignment, size_t size)                                   \
    {                                                                                              \
        const int error = UNRECORDED(NEXT_OR(posix_memalign, name)(block, alignment, size));       \
        report_allocated(error ? NULL : *block, size);                                             \
        return error;                                                                              \
    }

/* The standard calls, under an allocator's own names. */
#define STANDARD_CALLS(prefix)                                                                     \
    ALLOCATES_OR(malloc, prefix##malloc, (size_t size), (size), size)                              \
    ALLOCATES_OR(calloc, prefix##calloc, (size_t count, size_t size), (count, size),               \
                 product(count, size))                                                             \
    ALLOCATES_OR(memalign, prefix##memalign, (size_t alignment, size_t size), (alignment, size),   \
                 size)                                                                             \
    ALLOCATES_OR(valloc, prefix##valloc, (size_t size), (size), size)                              \
    ALLOCATES_OR(pvalloc, prefix##pvalloc, (size_t size), (size), size)                            \
    ALLOCATES_INTO(prefix##posix_memalign)                                                         \
    RESIZES_OR(realloc, prefix##realloc, (void *block, size_t size), (block, size), size)          \
    FREES(prefix##free, (void *block), (block))                                                    \
    FREES(prefix##cfree, (void *block), (block))

#endif
