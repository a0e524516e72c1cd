/* mimalloc's own entry points. Most have a second form, which takes one of its heaps first. */
#include "block_events.h"

#define UNPACK(...) __VA_ARGS__

#define WITH_HEAP_FORM(KIND, name, parameters, arguments, size)                                    \
    KIND(mi_##name, parameters, arguments, size)                                                   \
    KIND(mi_heap_##name, (void *heap, UNPACK parameters), (heap, UNPACK arguments), size)

/* Also with an alignment, and with an alignment at an offset. */
#define WITH_ALIGNED_FORMS(KIND, name, parameters, arguments, size)                                \
    WITH_HEAP_FORM(KIND, name##_aligned, (UNPACK parameters, size_t alignment),                    \
                   (UNPACK arguments, alignment), size)                                            \
    WITH_HEAP_FORM(KIND, name##_aligned_at, (UNPACK parameters, size_t alignment, size_t offset),  \
                   (UNPACK arguments, alignment, offset), size)

/* These may throw, or run a new_handler, so the calls that they make are recorded. Their result is
 * recorded unless such a call returned it. */
#define ALLOCATES_AS_NEW(name, parameters, arguments, size)                                        \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        last_block = NULL;                                                                         \
        return report_unless_reported(NEXT(name) arguments, size);                                 \
    }

/* These free the block if they fail. */
#define RESIZES_OR_FREES(name, parameters, arguments, size)                                        \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        const resize call = yprof_own_depth ? (resize){0} : resize_begin(block);                   \
        void *moved = UNRECORDED(NEXT(name) arguments);                                            \
        return resize_end(call, moved, moved ? (size) : 0);                                        \
    }

STANDARD_CALLS(mi_)
ALLOCATES(mi_heap_malloc, (void *heap, size_t size), (heap, size), size)
ALLOCATES(mi_heap_calloc, (void *heap, size_t count, size_t size), (heap, count, size),
          product(count, size))
ALLOCATES(mi_zalloc_small, (size_t size), (size), size)
ALLOCATES(mi_aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
WITH_HEAP_FORM(ALLOCATES, zalloc, (size_t size), (size), size)
WITH_HEAP_FORM(ALLOCATES, malloc_small, (size_t size), (size), size)
WITH_HEAP_FORM(ALLOCATES, mallocn, (size_t count, size_t size), (count, size), product(count, size))
WITH_HEAP_FORM(ALLOCATES, strdup, (const char *text), (text), text ? strlen(text) + 1 : 0)
WITH_HEAP_FORM(ALLOCATES, strndup, (const char *text, size_t max), (text, max),
               text ? strnlen(text, max) + 1 : 0)
WITH_ALIGNED_FORMS(ALLOCATES, malloc, (size_t size), (size), size)
WITH_ALIGNED_FORMS(ALLOCATES, zalloc, (size_t size), (size), size)
WITH_ALIGNED_FORMS(ALLOCATES, calloc, (size_t count, size_t size), (count, size),
                   product(count, size))

RESIZES(mi_heap_realloc, (void *heap, void *block, size_t size), (heap, block, size), size)
RESIZES(mi_reallocarray, (void *block, size_t count, size_t size), (block, count, size),
        product(count, size))
WITH_HEAP_FORM(RESIZES_OR_FREES, reallocf, (void *block, size_t size), (block, size), size)
WITH_HEAP_FORM(RESIZES, rezalloc, (void *block, size_t size), (block, size), size)
WITH_HEAP_FORM(RESIZES, reallocn, (void *block, size_t count, size_t size), (block, count, size),
               product(count, size))
WITH_HEAP_FORM(RESIZES, recalloc, (void *block, size_t count, size_t size), (block, count, size),
               product(count, size))
WITH_ALIGNED_FORMS(RESIZES, realloc, (void *block, size_t size), (block, size), size)
WITH_ALIGNED_FORMS(RESIZES, rezalloc, (void *block, size_t size), (block, size), size)
WITH_ALIGNED_FORMS(RESIZES, recalloc, (void *block, size_t count, size_t size),
                   (block, count, size), product(count, size))

ALLOCATES_AS_NEW(mi_new, (size_t size), (size), size)
ALLOCATES_AS_NEW(mi_new_nothrow, (size_t size), (size), size)
ALLOCATES_AS_NEW(mi_new_n, (size_t count, size_t size), (count, size), product(count, size))
ALLOCATES_AS_NEW(mi_new_aligned, (size_t size, size_t alignment), (size, alignment), size)
ALLOCATES_AS_NEW(mi_new_aligned_nothrow, (size_t size, size_t alignment), (size, alignment), size)
ALLOCATES_AS_NEW(mi_heap_alloc_new, (void *heap, size_t size), (heap, size), size)
ALLOCATES_AS_NEW(mi_heap_alloc_new_n, (void *heap, size_t count, size_t size), (heap, count, size),
                 product(count, size))

FREES(mi_free_size, (void *block, size_t size), (block, size))
FREES(mi_free_aligned, (void *block, size_t alignment), (block, alignment))
FREES(mi_free_size_aligned, (void *block, size_t size, size_t alignment), (block, size, alignment))

typedef bool block_visit_fn(const void *heap, const void *area, void *block, size_t size,
                            void *context);
bool mi_heap_visit_blocks(const void *heap, bool each_block, block_visit_fn *visit, void *context);

/* The program may know the block by any aligned address in it. The host ignores the others. */
static bool report_destroyed(const void *heap, const void *area, void *block, size_t size,
                             void *context)
{
    (void)heap, (void)area, (void)context;
    const uintptr_t start = (uintptr_t)block;
    for (uintptr_t at = start; block && at - start < size; at += at & -at)
        report_freed((const void *)at);
    return true;
}

/* Frees all of a heap's blocks at once. */
EXPORT void mi_heap_destroy(void *heap)
{
    NEXT(mi_heap_visit_blocks)(heap, true, report_destroyed, NULL);
    NEXT(mi_heap_destroy)(heap);
}
