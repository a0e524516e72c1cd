#include "base/huge_heap.h"

#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LARGEST_BLOCK = 4 << 20, HUGE_HEAP = 32 << 20, USUAL_TOP_PAD = 128 << 10 };

static bool is_unlimited(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

/* The advice does not pass to what the heap gains later, so it grows at once. */
static void grow_heap(void)
{
    if (!is_unlimited(RLIMIT_AS) || !is_unlimited(RLIMIT_DATA))
        return;
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, LARGEST_BLOCK);
    mallopt(M_TRIM_THRESHOLD, HUGE_HEAP);
    char *start = sbrk(0);
    mallopt(M_TOP_PAD, HUGE_HEAP - 2 * LARGEST_BLOCK);
    void *volatile block = malloc(LARGEST_BLOCK - USUAL_TOP_PAD);
    mallopt(M_TOP_PAD, USUAL_TOP_PAD);
    free(block);
    const char *end = sbrk(0);
    start += -(uintptr_t)start % (uintptr_t)getpagesize();
    if (start < end)
        madvise(start, (size_t)(end - start), MADV_HUGEPAGE);
}

/* Another thread, such as one that reports while the host records, has an arena of its own. It
 * would gain nothing, and the host's later threads would have to share arenas. */
void use_huge_heap(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (gettid() == getpid())
        pthread_once(&once, grow_heap);
}
