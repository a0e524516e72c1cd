/* The C library's allocation functions. */
#include <malloc.h>
#include <stdlib.h>

#include "block_events.h"

SLOW_PATH void *record_malloc(size_t size)
{
    return report_allocated(FROM_ALLOCATOR(hooks.malloc(size)), size);
}

EXPORT void *malloc(size_t size)
{
    return sampler_skips(size) ? hooks.malloc(size) : record_malloc(size);
}

SLOW_PATH void *record_calloc(size_t count, size_t size)
{
    return report_allocated(FROM_ALLOCATOR(hooks.calloc(count, size)), product(count, size));
}

EXPORT void *calloc(size_t count, size_t size)
{
    return sampler_skips(product(count, size)) ? hooks.calloc(count, size)
                                               : record_calloc(count, size);
}

SLOW_PATH void *record_realloc(void *block, size_t size)
{
    /* An allocator's own call, as from its reallocarray, is announced already. */
    const resize call =
        yprof_own_depth && !hooks.libc_allocates ? (resize){0} : resize_begin(block);
    return resize_end(call, FROM_ALLOCATOR(hooks.realloc(block, size)), size);
}

EXPORT void *realloc(void *block, size_t size)
{
    return surely_unmarked((uintptr_t)block) && sampler_skips(size) ? hooks.realloc(block, size)
                                                                    : record_realloc(block, size);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    /* As the C library's own does, this one leads to the program's realloc, if it has one. */
    return realloc(block, product(count, size));
}

__attribute__((noinline)) void record_free(void *block)
{
    report_freed(block);
    hooks.free(block);
}

EXPORT void free(void *block)
{
    free_block(block);
}

ALLOCATES(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATES(memalign, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATES(valloc, (size_t size), (size), size)
ALLOCATES(pvalloc, (size_t size), (size), size)
ALLOCATES_INTO(posix_memalign)
FREES(cfree, (void *block), (block))
FREES(free_sized, (void *block, size_t size), (block, size))
FREES(free_aligned_sized, (void *block, size_t alignment, size_t size), (block, alignment, size))

/* Wrappers of malloc reach the C library by these names. */
ALLOCATES(__libc_malloc, (size_t size), (size), size)
ALLOCATES(__libc_calloc, (size_t count, size_t size), (count, size), product(count, size))
ALLOCATES(__libc_memalign, (size_t alignment, size_t size), (alignment, size), size)
RESIZES(__libc_realloc, (void *block, size_t size), (block, size), size)
FREES(__libc_free, (void *block), (block))
