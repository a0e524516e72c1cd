#include "heap/live_set.h"

#include <search.h>

/* Keys tend to be reused, so empty leaves are kept until there are this many leaves more than twice
 * those that the last sweep left. */
enum { MIN_LEAVES_TO_SWEEP = 32768 };

static void link_leaf(live_set *set, uint32_t leaf)
{
    const uint64_t key = set->leaf_keys.items[leaf - 1];
    uint64_t *branch = yprof_map_slot(&set->branch_of, key & ~LEAF_BITS);
    if (!*branch) {
        YPROF_PUSH(&set->branches, {0});
        *branch = set->branches.count;
    }
    set->branches.items[*branch - 1].leaves[(key & LEAF_BITS) >> LEAF_SHIFT] = leaf;
}

bool live_leaf_is_empty(const live_leaf *leaf)
{
    static const live_leaf empty;
    return memcmp(leaf, &empty, sizeof empty) == 0;
}

static size_t used_leaves(const live_set *set)
{
    return set->leaves.count - set->spare_leaves.count;
}

static void sweep_empty_leaves(live_set *set)
{
    yprof_map_release(&set->branch_of);
    set->branches.count = set->spare_leaves.count = 0;
    for (uint32_t leaf = (uint32_t)set->leaves.count; leaf > 0; leaf--) {
        if (!live_leaf_is_empty(&set->leaves.items[leaf - 1]))
            link_leaf(set, leaf);
        else
            YPROF_PUSH(&set->spare_leaves, leaf);
    }
    set->leaves_after_sweep = used_leaves(set);
}

/* The lowest of them is taken first. */
static void add_spare_blocks(live_set *set, size_t count)
{
    set->blocks.count += count;
    for (size_t i = 0; i < count; i++)
        YPROF_PUSH(&set->spare_blocks, (uint32_t)(set->blocks.count - i));
}

void live_reserve_blocks(live_set *set, size_t count)
{
    if (!live_has_blocks(set, count))
        YPROF_RESERVE(&set->blocks, set->blocks.count + count);
}

void live_prepare(live_set *set, size_t count)
{
    if (used_leaves(set) > MIN_LEAVES_TO_SWEEP + 2 * set->leaves_after_sweep)
        sweep_empty_leaves(set);
    if (!set->branch_of.capacity)
        yprof_map_grow(&set->branch_of);
    YPROF_RESERVE(&set->leaves, set->leaves.count + count);
    if (set->spare_blocks.count < count)
        add_spare_blocks(set, count);
    YPROF_RESERVE(&set->spare_blocks, set->spare_blocks.count + count);
}

uint32_t live_add_leaf(live_set *set, uint64_t key)
{
    uint32_t leaf = 0;
    if (set->spare_leaves.count) {
        leaf = set->spare_leaves.items[--set->spare_leaves.count];
        set->leaf_keys.items[leaf - 1] = key;
    } else {
        set->leaves.items[set->leaves.count++] = (live_leaf){0};
        YPROF_PUSH(&set->leaf_keys, key);
        leaf = (uint32_t)set->leaves.count;
    }
    link_leaf(set, leaf);
    return leaf;
}

/* In the order that the leaves were added, which is close to that of their blocks. */
void live_visit(const live_set *set, live_visit_fn *visit, void *context)
{
    for (size_t leaf = 0; leaf < set->leaves.count; leaf++) {
        if (live_leaf_is_empty(&set->leaves.items[leaf]))
            continue;
        const uint32_t *slots = set->leaves.items[leaf].slots;
        for (uint64_t slot = 0; slot < LEAF_SLOTS; slot++)
            if (slots[slot])
                visit(context, set->leaf_keys.items[leaf] | slot << SLOT_SHIFT,
                      &set->blocks.items[slots[slot] - 1]);
    }
}

/* No live block has a weight of 0. */
static void visit_without_keys(live_set *set, live_visit_fn *visit, void *context)
{
    YPROF_EACH (spare, &set->spare_blocks)
        set->blocks.items[*spare - 1].weight = 0;
    YPROF_EACH (block, &set->blocks)
        if (block->weight)
            visit(context, 0, block);
}

void live_clear(live_set *set, live_visit_fn *visit, void *context, bool keys)
{
    const bool few_are_live = set->spare_blocks.count > set->blocks.count - set->blocks.count / 8;
    if (visit && (keys || few_are_live))
        live_visit(set, visit, context);
    else if (visit)
        visit_without_keys(set, visit, context);
    yprof_map_release(&set->branch_of);
    YPROF_RELEASE(&set->branches);
    YPROF_RELEASE(&set->leaf_keys);
    YPROF_RELEASE(&set->leaves);
    YPROF_RELEASE(&set->blocks);
    YPROF_RELEASE(&set->spare_leaves);
    YPROF_RELEASE(&set->spare_blocks);
    YPROF_RELEASE(&set->removed);
    tdestroy(set->ranges, free);
    scope_lists_release(&set->scopes);
    *set = (live_set){0};
}

typedef struct range {
    uint64_t start, end;
} range;

/* Ranges that overlap compare equal. */
static int compare_ranges(const void *left, const void *right)
{
    const range *a = left;
    const range *b = right;
    return (a->start >= b->end) - (a->end <= b->start);
}

static range *find_range(const live_set *set, range wanted)
{
    range *const *node = tfind(&wanted, &set->ranges, compare_ranges);
    return node ? *node : NULL;
}

void live_add_range(live_set *set, uint64_t start, uint64_t end)
{
    range *added = YPROF_NEW(range, 1);
    *added = (range){start, end};
    tsearch(added, &set->ranges, compare_ranges);
}

void live_remove_range(live_set *set, uint64_t start)
{
    range *found = find_range(set, (range){start, start + 1});
    if (found)
        tdelete(found, &set->ranges, compare_ranges);
    free(found);
}

bool live_find_range(const live_set *set, uint64_t start, uint64_t end, uint64_t *found_start)
{
    const range *found = start < end ? find_range(set, (range){start, end}) : NULL;
    if (found)
        *found_start = found->start;
    return found;
}
