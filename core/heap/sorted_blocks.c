#include "heap/sorted_blocks.h"

#include "base/parallel.h"
#include "heap/heap_state.h"
#include "heap/sorted_leaves.h"

/* Stands for a range that a child has freed, while its ancestors' blocks are merged in. */
#define FREED_ROW (INHERITED_ROW - 1)

static sorted_block sorted(const yprof_heap *heap, uint64_t key, const live_block *block)
{
    return (sorted_block){key, *block, (uint32_t)context_of(&heap->contexts, block->context).stack};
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
    if (!added->count)
        return;
    sorted_blocks merged = {0};
    YPROF_RESERVE(&merged, kept->count + added->count);
    size_t next = 0;
    uint64_t covered = 0;
    YPROF_EACH (each, added) {
        for (const uint64_t end = end_of(each); YPROF_MAX(each->address, covered) < end;) {
            const uint64_t from = YPROF_MAX(each->address, covered);
            const uint64_t limit = next < kept->count ? kept->items[next].address : UINT64_MAX;
            if (limit <= from) {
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

enum { BLOCKS_PER_PART = 1 << 16, MAX_PARTS = 16 };

typedef struct own_copy {
    const yprof_heap *heap;
    sorted_leaves leaves;
    size_t parts;
    size_t starts[MAX_PARTS + 1]; /* at first, the size of the part before */
    sorted_block *items;
} own_copy;

typedef struct copy_cursor {
    const yprof_heap *heap;
    sorted_block *next;
} copy_cursor;

static void count_part(void *context, size_t part)
{
    own_copy *self = context;
    const sorted_leaves some = leaves_part(&self->leaves, part, self->parts);
    self->starts[part + 1] = leaves_count_blocks(&some);
}

static void copy_block(void *context, uint64_t key, const live_block *block)
{
    copy_cursor *self = context;
    *self->next++ = sorted(self->heap, key, block);
}

static void copy_part(void *context, size_t part)
{
    const own_copy *self = context;
    const sorted_leaves some = leaves_part(&self->leaves, part, self->parts);
    leaves_visit(&some, copy_block, &(copy_cursor){self->heap, self->items + self->starts[part]});
}

/* Most of the time goes to the kernel's clearing of the new pages, which threads can share. */
static void copy_own(const yprof_heap *heap, const live_set *set, sorted_blocks *blocks)
{
    const size_t parts = (set->blocks.count - set->spare_blocks.count) / BLOCKS_PER_PART + 1;
    own_copy copy = {heap, leaves_sort(set), YPROF_MIN(parts, MAX_PARTS)};
    parallel_for(copy.parts, count_part, &copy);
    for (size_t part = 0; part < copy.parts; part++)
        copy.starts[part + 1] += copy.starts[part];
    blocks->count = copy.starts[copy.parts];
    YPROF_RESERVE(blocks, blocks->count);
    copy.items = blocks->items;
    if (blocks->count)
        parallel_for(copy.parts, copy_part, &copy);
    free(copy.leaves.items);
}

typedef struct collector {
    const yprof_heap *heap;
    sorted_blocks *blocks;
    const yprof_map *freed; /* by the child */
    uint64_t rows;          /* of the fork */
} collector;

static void collect_unless_freed(const collector *self, uint64_t key, const live_block *block)
{
    if (yprof_map_get(self->freed, key) == FREED_KEY)
        return;
    YPROF_PUSH(self->blocks, sorted(self->heap, key, block));
    YPROF_LAST(self->blocks).block.row = INHERITED_ROW;
}

static void collect_shared(void *context, uint64_t key, const live_block *block)
{
    const collector *self = context;
    if (is_shared(block, self->rows))
        collect_unless_freed(self, key, block);
}

/* Each of the next three adds to `to.blocks` some of what a child has inherited. */
static void add_parents_live(collector to, const image_blocks *child)
{
    sorted_blocks found = {0};
    live_visit_sorted(&child->family.parent->live, collect_shared,
                      &(collector){to.heap, &found, to.freed, inheritance_link(child)->rows});
    merge_behind(to.heap, to.blocks, &found);
}

static void add_parents_removed(collector to, const image_blocks *child)
{
    sorted_blocks found = {0};
    collector from = {to.heap, &found, to.freed, inheritance_link(child)->rows};
    YPROF_EACH (removed, &child->family.parent->live.removed)
        if (removed->shared_rows >= from.rows)
            collect_shared(&from, removed->key, &removed->block);
    sort_blocks(&found);
    merge_behind(to.heap, to.blocks, &found);
}

static void add_kept(collector to, const image_blocks *image)
{
    sorted_blocks found = {0};
    YPROF_EACH (each, &image->family.inherited)
        collect_unless_freed(&(collector){to.heap, &found, to.freed}, each->address, &each->block);
    merge_behind(to.heap, to.blocks, &found);
}

/* Nothing tells whether an ancestor freed an inherited block before it forked, so the block stays.
 * False if some are not known. */
static bool add_inherited(collector to, const image_blocks *image)
{
    bool known = true;
    for (const image_blocks *at = image; at; at = at->family.parent) {
        known &= !at->family.disinherited;
        add_kept(to, at);
        if (at->family.parent) {
            add_parents_live(to, at);
            add_parents_removed(to, at);
        }
    }
    return known;
}

void heap_keep_inherited(const yprof_heap *heap, image_blocks *child, bool is_heir)
{
    image_family *family = &child->family;
    sorted_blocks kept = {0};
    /* Its own children may still have what it has freed. */
    const collector to = {heap, &kept, family->forks.count ? &(yprof_map){0} : &family->freed};
    if (is_heir) {
        add_kept(to, child);
        add_parents_removed(to, child);
        add_kept(to, family->parent);
        family->disinherited |= family->parent->family.disinherited;
    } else {
        family->disinherited = !add_inherited(to, child);
    }
    YPROF_RELEASE(&family->inherited);
    family->inherited = kept;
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
    copy_own(heap, &image->live, blocks);
    const bool has_freed_ranges = has_flag(heap, YPROF_HEAP_RANGES) && image->family.freed.count;
    if (has_freed_ranges)
        add_freed_ranges(heap, &image->family.freed, blocks);
    const bool known = add_inherited((collector){heap, blocks, &image->family.freed}, image);
    if (has_freed_ranges)
        remove_freed_ranges(blocks);
    return known;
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
