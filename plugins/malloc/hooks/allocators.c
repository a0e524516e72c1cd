/* The entry points that jemalloc, tcmalloc and mimalloc have beside the standard ones. */
#include <malloc.h>
#include <stdlib.h>

#include "blocks.h"

/* A program may look for these, and find ours where there is no jemalloc. */
enum { LOG_ALIGNMENT = 0x3f, ZEROED = 0x40 };

static void *plain_mallocx(size_t size, int flags)
{
    void *block = memalign((size_t)1 << (flags & LOG_ALIGNMENT), size);
    return block && flags & ZEROED ? memset(block, 0, malloc_usable_size(block)) : block;
}

static void *plain_rallocx(void *block, size_t size, int flags)
{
    void *moved = plain_mallocx(size, flags);
    if (moved) {
        const size_t old_size = malloc_usable_size(block);
        memcpy(moved, block, size < old_size ? size : old_size);
        hooks.free(block);
    }
    return moved;
}

static size_t plain_xallocx(void *block, size_t size, size_t extra, int flags)
{
    (void)size, (void)extra, (void)flags;
    return malloc_usable_size(block);
}

ALLOCATES_OR(plain_mallocx, mallocx, (size_t size, int flags), (size, flags), size)
RESIZES_OR(plain_rallocx, rallocx, (void *block, size_t size, int flags), (block, size, flags),
           size)
FREES(dallocx, (void *block, int flags), (block, flags))
FREES(sdallocx, (void *block, size_t size, int flags), (block, size, flags))

/* Resizes in place, to at least `size` and at most `size + extra`, and returns the size it has. */
EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
    const size_t reached = UNSEEN(NEXT_OR(plain_xallocx, xallocx)(block, size, extra, flags));
    if (reached >= size && !yprof_own_depth)
        resize_end(resize_begin(block), block, reached - size < extra ? reached : size + extra);
    return reached;
}

#define FAMILY(prefix)                                                                             \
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

FAMILY(tc_)
ALLOCATES(tc_malloc_skip_new_handler, (size_t size), (size), size)
FREES(tc_free_sized, (void *block, size_t size), (block, size))

/* These may throw, or run a new_handler, so they hide nothing, and count unless a hook that they
 * call has. */
#define NEWS(name, parameters, arguments, size)                                                    \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        last_block = NULL;                                                                         \
        return note_unless_noted(NEXT(name) arguments, size);                                      \
    }

FAMILY(mi_)
NEWS(mi_new, (size_t size), (size), size)
NEWS(mi_new_nothrow, (size_t size), (size), size)
NEWS(mi_new_n, (size_t count, size_t size), (count, size), product(count, size))
NEWS(mi_new_aligned, (size_t size, size_t alignment), (size, alignment), size)
NEWS(mi_new_aligned_nothrow, (size_t size, size_t alignment), (size, alignment), size)
ALLOCATES(mi_zalloc, (size_t size), (size), size)
ALLOCATES(mi_malloc_small, (size_t size), (size), size)
ALLOCATES(mi_zalloc_small, (size_t size), (size), size)
ALLOCATES(mi_mallocn, (size_t count, size_t size), (count, size), product(count, size))
ALLOCATES(mi_aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
ALLOCATES(mi_malloc_aligned, (size_t size, size_t alignment), (size, alignment), size)
ALLOCATES(mi_zalloc_aligned, (size_t size, size_t alignment), (size, alignment), size)
ALLOCATES(mi_calloc_aligned, (size_t count, size_t size, size_t alignment),
          (count, size, alignment), product(count, size))
ALLOCATES(mi_strdup, (const char *text), (text), text ? strlen(text) + 1 : 0)
ALLOCATES(mi_strndup, (const char *text, size_t most), (text, most),
          text ? strnlen(text, most) + 1 : 0)
RESIZES(mi_rezalloc, (void *block, size_t size), (block, size), size)
RESIZES(mi_reallocn, (void *block, size_t count, size_t size), (block, count, size),
        product(count, size))
RESIZES(mi_recalloc, (void *block, size_t count, size_t size), (block, count, size),
        product(count, size))
RESIZES(mi_realloc_aligned, (void *block, size_t size, size_t alignment), (block, size, alignment),
        size)
FREES(mi_free_size, (void *block, size_t size), (block, size))
FREES(mi_free_aligned, (void *block, size_t alignment), (block, alignment))
FREES(mi_free_size_aligned, (void *block, size_t size, size_t alignment), (block, size, alignment))
