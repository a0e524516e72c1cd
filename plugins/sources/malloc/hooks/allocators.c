/* The entry points that jemalloc and tcmalloc have beside the standard ones. */
#include <malloc.h>
#include <stdlib.h>

#include "block_events.h"

/* A program may look for these, and find ours where there is no jemalloc. */
enum { LOG_ALIGNMENT = 0x3f, ZEROED = 0x40 };

static void *fallback_mallocx(size_t size, int flags)
{
    void *block = memalign((size_t)1 << (flags & LOG_ALIGNMENT), size);
    return block && flags & ZEROED ? memset(block, 0, malloc_usable_size(block)) : block;
}

static void *fallback_rallocx(void *block, size_t size, int flags)
{
    void *moved = fallback_mallocx(size, flags);
    if (moved) {
        const size_t old_size = malloc_usable_size(block);
        memcpy(moved, block, size < old_size ? size : old_size);
        hooks.free(block);
    }
    return moved;
}

static size_t fallback_xallocx(void *block, size_t size, size_t extra, int flags)
{
    (void)size, (void)extra, (void)flags;
    return malloc_usable_size(block);
}

ALLOCATES_OR(fallback_mallocx, mallocx, (size_t size, int flags), (size, flags), size)
RESIZES_OR(fallback_rallocx, rallocx, (void *block, size_t size, int flags), (block, size, flags),
           size)
FREES(dallocx, (void *block, int flags), (block, flags))
FREES(sdallocx, (void *block, size_t size, int flags), (block, size, flags))

/* Resizes in place, to at least `size` and at most `size + extra`, and returns the size it has. */
EXPORT size_t xallocx(void *block, size_t size, size_t extra, int flags)
{
    const size_t reached =
        UNRECORDED(NEXT_OR(fallback_xallocx, xallocx)(block, size, extra, flags));
    if (reached >= size && !yprof_own_depth)
        resize_end(resize_begin(block), block, reached - size < extra ? reached : size + extra);
    return reached;
}

STANDARD_CALLS(tc_)
ALLOCATES(tc_malloc_skip_new_handler, (size_t size), (size), size)
FREES(tc_free_sized, (void *block, size_t size), (block, size))
