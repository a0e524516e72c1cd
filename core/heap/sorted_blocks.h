/* A copy of one image's live blocks, in the order of their addresses. */
#ifndef CORE_HEAP_SORTED_BLOCKS_H
#define CORE_HEAP_SORTED_BLOCKS_H

#include "heap/heap.h"
#include "heap/live_set.h"

/* The row of a block that a forked child has from an ancestor, whose row it is. */
#define INHERITED_ROW UINT64_MAX

typedef struct sorted_block {
    uint64_t address;
    live_block block;
    uint32_t stack;
} sorted_block;

typedef YPROF_ARRAY(sorted_block) sorted_blocks;

static inline bool is_inherited(const sorted_block *each)
{
    return each->block.row == INHERITED_ROW;
}

/* Fills an empty array for the image of this thread. A block in the middle of realloc is left out.
 * False if the image has inherited blocks that are not known. */
bool heap_sort_blocks(yprof_heap *heap, uint32_t thread, sorted_blocks *blocks);
/* Adds those that are left out there, under their old addresses and in no order. */
void heap_moving_blocks(const yprof_heap *heap, uint32_t thread, sorted_blocks *blocks);

/* The recorder's heaps, from 0; NULL after the last. */
yprof_heap *heap_at(const recorder *owner, size_t index, yprof_heap_info *info);

#endif
