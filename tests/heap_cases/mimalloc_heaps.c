/* mimalloc_heaps: blocks from a heap of mimalloc's, which are freed one by one or all at once. */
#include <mimalloc.h>
#include <stdint.h>

#include "case.h"

SITE void site_kept(mi_heap_t *heap)
{
    KEEP(mi_heap_realloc(heap, mi_heap_malloc(heap, 100), 5000));
    KEEP(mi_heap_calloc_aligned_at(heap, 10, 30, 64, 16));
    KEEP(mi_heap_strdup(heap, "eleven long"));
    mi_free(mi_heap_zalloc(heap, 700));
    EXPECT(!mi_heap_reallocf(heap, mi_heap_mallocn(heap, 8, 11), SIZE_MAX / 2));
}

SITE void site_destroyed(mi_heap_t *heap)
{
    for (int i = 0; i < 1000; i++) {
        KEEP(mi_heap_malloc(heap, 8));
        KEEP(mi_heap_malloc_aligned(heap, 100, 256));
    }
    KEEP(mi_heap_malloc(heap, 10000000));
}

int main(void)
{
    mi_heap_t *kept = mi_heap_new();
    mi_heap_t *destroyed = mi_heap_new();
    site_kept(kept);
    site_destroyed(destroyed);
    mi_heap_delete(kept);
    mi_heap_destroy(destroyed);
    return 0;
}
