#include "heap/live_set.h"

#include <search.h>

/* Keys tend to be reused, so empty leaves are kept until there are this many leaves more than twice
 * those that the last sweep left. */
enum { MIN_LEAVES_TO_SWEEP = 32768 };

static void sweep_empty_leaves(live_set *set)
{
    static const live_leaf empty;
    yprof_map kept = {0};
    for (yprof_map_entry *entry = NULL; (entry = yprof_map_next(&set->leaf_of, entry));) {
        if (memcmp(&set->leaves.items[entry->value - 1], &empty, sizeof empty) != 0)
            *yprof_map_slot(&kept, entry->key) = entry->value;
        else
            YPROF_PUSH(&set->spare_leaves, (uint32_t)entry->value);
    }
    yprof_map_release(&set->leaf_of);
    set->leaf_of = kept;
    set->leaves_after_sweep = kept.count;
}

void live_prepare(live_set *set, size_t count)
{
    if (set->leaf_of.count > MIN_LEAVES_TO_SWEEP + 2 * set->leaves_after_sweep)
        sweep_empty_leaves(set);
    if (!set->leaf_of.capacity)
        yprof_map_grow(&set->leaf_of);
    YPROF_RESERVE(&set->leaves, set->leaves.count + count);
}

uint64_t live_add_leaf(live_set *set, uint64_t key)
{
    if (set->spare_leaves.count)
        return *yprof_map_slot(&set->leaf_of, key) =
                   set->spare_leaves.items[--set->spare_leaves.count];
    set->leaves.items[set->leaves.count++] = (live_leaf){0};
    return *yprof_map_slot(&set->leaf_of, key) = set->leaves.count;
}

/* In the order that the leaves were added, which is close to that of their blocks. */
void live_visit(const live_set *set, live_visit_fn *visit, void *context)
{
    uint64_t *keys = YPROF_NEW(uint64_t, set->leaves.count);
    for (yprof_map_entry *entry = NULL; (entry = yprof_map_next(&set->leaf_of, entry));)
        keys[entry->value - 1] = entry->key;
    for (size_t leaf = 0; leaf < set->leaves.count; leaf++) {
        const uint32_t *slots = set->leaves.items[leaf].slots;
        for (uint64_t slot = 0; slot < LEAF_SLOTS; slot++)
            if (slots[slot])
                visit(context, keys[leaf] | slot << SLOT_SHIFT,
                      &set->blocks.items[slots[slot] - 1]);
    }
    free(keys);
}

void live_clear(live_set *set, live_visit_fn *visit, void *context)
{
    if (visit)
        live_visit(set, visit, context);
    yprof_map_release(&set->leaf_of);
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
