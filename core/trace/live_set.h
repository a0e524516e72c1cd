/* The live blocks of one heap in one process image, by any 64-bit key. Neighbouring keys share a
 * leaf, so the host's memory accesses are as local as the program's own. */
#ifndef CORE_TRACE_LIVE_SET_H
#define CORE_TRACE_LIVE_SET_H

#include <yprof/support/array.h>
#include <yprof/support/map.h>

typedef struct live_block {
    uint64_t row;
    uint64_t bytes;
    uint32_t context;
    uint32_t thread;
    uint32_t weight;
    bool carried;
} live_block;

/* A leaf holds the keys that differ only in bits 3 to 8. */
enum { LEAF_SLOTS = 64, SLOT_SHIFT = 3 };
#define SLOT_BITS ((uint64_t)(LEAF_SLOTS - 1) << SLOT_SHIFT)

typedef struct live_leaf {
    uint32_t used;
    uint32_t blocks[LEAF_SLOTS]; /* an index + 1, or 0 */
} live_leaf;

/* A zeroed one is empty. */
typedef struct live_set {
    yprof_map leaf_of; /* a key without its slot bits, to an index + 1 */
    YPROF_ARRAY(live_leaf) leaves;
    YPROF_ARRAY(uint32_t) spare_leaves;
    size_t busy_leaves;
    YPROF_ARRAY(live_block) blocks;
    uint32_t spare_block; /* an index + 1; the list continues through `row` */
    void *ranges;         /* a tsearch tree, for heaps whose blocks can be freed in part */
} live_set;

typedef void live_visit_fn(void *context, uint64_t key, const live_block *block);

live_leaf *live_add_leaf(live_set *set, uint64_t key);
/* Visits every block, then frees all and leaves the set empty. `visit` may be NULL. */
void live_clear(live_set *set, live_visit_fn *visit, void *context);

/* Ranges do not overlap, and are not empty. */
void live_add_range(live_set *set, uint64_t start, uint64_t end);
void live_remove_range(live_set *set, uint64_t start);
/* Finds one of the ranges that overlap [start, end). */
bool live_find_range(const live_set *set, uint64_t start, uint64_t end, uint64_t *found_start);

static inline live_leaf *live_find_leaf(const live_set *set, uint64_t key)
{
    const uint64_t found = yprof_map_get(&set->leaf_of, key & ~SLOT_BITS);
    return found ? &set->leaves.items[found - 1] : NULL;
}

static inline uint32_t *live_slot(live_leaf *leaf, uint64_t key)
{
    return &leaf->blocks[(key & SLOT_BITS) >> SLOT_SHIFT];
}

/* Makes room for a block under this key; NULL if the key is taken. */
static inline live_block *live_insert(live_set *set, uint64_t key)
{
    live_leaf *leaf = live_find_leaf(set, key);
    if (!leaf)
        leaf = live_add_leaf(set, key);
    uint32_t *slot = live_slot(leaf, key);
    if (*slot)
        return NULL;
    set->busy_leaves += leaf->used++ == 0;
    if (set->spare_block) {
        *slot = set->spare_block;
        set->spare_block = (uint32_t)set->blocks.items[*slot - 1].row;
    } else {
        YPROF_PUSH(&set->blocks, {0});
        *slot = (uint32_t)set->blocks.count;
    }
    return &set->blocks.items[*slot - 1];
}

/* Takes the key's block out, if there is one. */
static inline bool live_remove(live_set *set, uint64_t key, live_block *removed)
{
    live_leaf *leaf = live_find_leaf(set, key);
    uint32_t *slot = leaf ? live_slot(leaf, key) : NULL;
    if (!slot || !*slot)
        return false;
    live_block *block = &set->blocks.items[*slot - 1];
    *removed = *block;
    block->row = set->spare_block;
    set->spare_block = *slot;
    *slot = 0;
    set->busy_leaves -= --leaf->used == 0;
    return true;
}

#endif
