#include "heap/sorted_blocks.h"

#include "heap/heap_state.h"

/* Stands for a range that a child has freed, while its ancestors' blocks are merged in. */
#define FREED_ROW (INHERITED_ROW - 1)

static sorted_block sorted(const yprof_heap *heap, uint64_t key, const live_block *block)
{
    return (sorted_block){key, *block, (uint32_t)context_of(&heap->writer, block->context).stack};
}

static uint64_t end_of(const sorted_block *each)
{
    return each->address + YPROF_MIN(YPROF_MAX(each->block.bytes, 1), UINT64_MAX - each->address);
}

static int compare_addresses(const void *left, const void *right)
{
    const sorted_block *a = left;
    const sorted_block *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void sort_blocks(sorted_blocks *blocks)
{
    if (blocks->count)
        qsort(blocks->items, blocks->count, sizeof *blocks->items, compare_addresses);
}

/* Adds the parts of `added` that overlap nothing in `kept`: in a heap without ranges, only whole
 * blocks. Both are sorted, and `added` is released. */
static void merge_behind(const yprof_heap *heap, sorted_blocks *kept, sorted_blocks *added)
{
    sorted_blocks merged = {0};
    YPROF_RESERVE(&merged, kept->count + added->count);
    size_t next = 0;
    uint64_t covered = 0;
    YPROF_EACH (each, added) {
        for (const uint64_t end = end_of(each); covered < end;) {
            const uint64_t from = YPROF_MAX(each->address, covered);
            const uint64_t limit = next < kept->count ? kept->items[next].address : UINT64_MAX;
            if (from >= end) {
                break;
            } else if (limit <= from) {
                YPROF_PUSH(&merged, kept->items[next++]);
                covered = YPROF_MAX(covered, end_of(&YPROF_LAST(&merged)));
            } else if (from == each->address && limit >= end) {
                YPROF_PUSH(&merged, *each);
                covered = end;
            } else if (has_flag(heap, YPROF_HEAP_RANGES)) {
                covered = YPROF_MIN(end, limit);
                YPROF_PUSH(&merged, *each);
                YPROF_LAST(&merged).address = from;
                YPROF_LAST(&merged).block.bytes = covered - from;
            } else {
                break;
            }
        }
    }
    if (next < kept->count)
        YPROF_EXTEND(&merged, kept->items + next, kept->count - next);
    YPROF_RELEASE(added);
    YPROF_RELEASE(kept);
    *kept = merged;
}

typedef struct collector {
    const yprof_heap *heap;
    sorted_blocks *blocks;
    uint64_t rows;          /* of the fork */
    const yprof_map *freed; /* by the child */
} collector;

static void collect_own(void *context, uint64_t key, const live_block *block)
{
    const collector *self = context;
    YPROF_PUSH(self->blocks, sorted(self->heap, key, block));
}

static void collect_inherited(void *context, uint64_t key, const live_block *block)
{
    const collector *self = context;
    if (!is_shared(block, self->rows) || yprof_map_get(self->freed, key) == FREED_KEY)
        return;
    collect_own(context, key, block);
    YPROF_LAST(self->blocks).block.row = INHERITED_ROW;
}

/* What the parent had when it forked this child, less what `freed` lists. */
static void add_parents_blocks(const yprof_heap *heap, const image_blocks *child,
                               const yprof_map *freed, sorted_blocks *blocks)
{
    const live_set *parents = &child->family.parent->live;
    sorted_blocks found = {0};
    collector from = {heap, &found, inheritance_link(child)->rows, freed};
    live_visit_sorted(parents, collect_inherited, &from);
    merge_behind(heap, blocks, &found);
    YPROF_EACH (removed, &parents->removed)
        if (removed->shared_rows >= from.rows)
            collect_inherited(&from, removed->key, &removed->block);
    sort_blocks(&found);
    if (found.count)
        merge_behind(heap, blocks, &found);
}

static void add_freed_ranges(const yprof_heap *heap, const yprof_map *freed, sorted_blocks *blocks)
{
    sorted_blocks ranges = {0};
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(freed, at));)
        if (at->value != FREED_KEY)
            YPROF_PUSH(&ranges, {at->key, {FREED_ROW, at->value - FREED_KEY}});
    sort_blocks(&ranges);
    merge_behind(heap, blocks, &ranges);
}

static void remove_freed_ranges(sorted_blocks *blocks)
{
    size_t kept = 0;
    YPROF_EACH (each, blocks)
        if (each->block.row != FREED_ROW)
            blocks->items[kept++] = *each;
    blocks->count = kept;
}

static const image_blocks *blocks_of(const yprof_heap *heap, uint32_t thread)
{
    const uint32_t image = recorder_thread_image(heap->recorder, thread);
    return image < heap->images.count ? heap->images.items[image] : NULL;
}

bool heap_sort_blocks(yprof_heap *heap, uint32_t thread, sorted_blocks *blocks)
{
    const image_blocks *image = blocks_of(heap, thread);
    if (!image)
        return true;
    YPROF_RESERVE(blocks, image->live.blocks.count - image->live.spare_blocks.count);
    live_visit_sorted(&image->live, collect_own, &(collector){heap, blocks});
    const bool has_freed_ranges = has_flag(heap, YPROF_HEAP_RANGES) && image->family.freed.count;
    if (has_freed_ranges)
        add_freed_ranges(heap, &image->family.freed, blocks);
    /* Nothing tells whether an ancestor freed a block before it forked, so the block stays. */
    const image_blocks *at = image;
    for (; at->family.parent; at = at->family.parent)
        add_parents_blocks(heap, at, &image->family.freed, blocks);
    if (has_freed_ranges)
        remove_freed_ranges(blocks);
    return !at->family.disinherited;
}

void heap_moving_blocks(const yprof_heap *heap, uint32_t thread, sorted_blocks *blocks)
{
    const image_blocks *image = blocks_of(heap, thread);
    if (image)
        YPROF_EACH (each, &image->moving)
            YPROF_PUSH(blocks, sorted(heap, each->key, &each->block));
}

yprof_heap *heap_at(const recorder *owner, size_t index, yprof_heap_info *info)
{
    if (index >= owner->heaps.count || owner->heaps.items[index]->refused)
        return NULL;
    const heap_row *state = &owner->heaps.items[index]->writer.state;
    *info = (yprof_heap_info){.name = names_text(owner->names, state->name),
                              .flags = (uint32_t)state->flags,
                              .sample = state->sample};
    return owner->heaps.items[index];
}
