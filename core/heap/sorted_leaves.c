#include "heap/sorted_leaves.h"

static int compare_keys(const void *left, const void *right)
{
    const yprof_map_entry *a = left;
    const yprof_map_entry *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

sorted_leaves leaves_sort(const live_set *set)
{
    sorted_leaves all = {set, YPROF_NEW(yprof_map_entry, set->leaves.count)};
    for (size_t leaf = 0; leaf < set->leaves.count; leaf++)
        if (!live_leaf_is_empty(&set->leaves.items[leaf]))
            all.items[all.count++] = (yprof_map_entry){set->leaf_keys.items[leaf], leaf + 1};
    qsort(all.items, all.count, sizeof *all.items, compare_keys);
    return all;
}

/* Leaves whose keys differ only in the lowest bits interleave. This finds the first from `leaf` on
 * that does not with the one before it. */
static size_t next_border(const sorted_leaves *self, size_t leaf)
{
    enum { SPAN = LEAF_SLOTS << SLOT_SHIFT };
    while (leaf && leaf < self->count &&
           self->items[leaf].key / SPAN == self->items[leaf - 1].key / SPAN)
        leaf++;
    return leaf;
}

sorted_leaves leaves_part(const sorted_leaves *all, size_t part, size_t parts)
{
    const size_t first = next_border(all, all->count * part / parts);
    const size_t end = next_border(all, all->count * (part + 1) / parts);
    return (sorted_leaves){all->set, all->items + first, end - first};
}

static const uint32_t *slots_of(const sorted_leaves *self, size_t leaf)
{
    return self->set->leaves.items[self->items[leaf].value - 1].slots;
}

size_t leaves_count_blocks(const sorted_leaves *self)
{
    size_t count = 0;
    for (size_t leaf = 0; leaf < self->count; leaf++) {
        const uint32_t *slots = slots_of(self, leaf);
        uint32_t used = 0;
        for (size_t slot = 0; slot < LEAF_SLOTS; slot++)
            used += slots[slot] != 0;
        count += used;
    }
    return count;
}

void leaves_visit(const sorted_leaves *self, live_visit_fn *visit, void *context)
{
    for (size_t first = 0, end = 0; first < self->count; first = end) {
        end = next_border(self, first + 1);
        for (uint64_t slot = 0; slot < LEAF_SLOTS; slot++) {
            for (size_t leaf = first; leaf < end; leaf++) {
                const uint32_t block = slots_of(self, leaf)[slot];
                if (block)
                    visit(context, self->items[leaf].key | slot << SLOT_SHIFT,
                          &self->set->blocks.items[block - 1]);
            }
        }
    }
}

void live_visit_sorted(const live_set *set, live_visit_fn *visit, void *context)
{
    const sorted_leaves all = leaves_sort(set);
    leaves_visit(&all, visit, context);
    free(all.items);
}
