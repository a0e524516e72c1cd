/* The live blocks of one heap in one process image, by any 64-bit key. Neighbouring keys share a
 * leaf, so the host's memory accesses are as local as the program's own. */
#ifndef CORE_HEAP_LIVE_SET_H
#define CORE_HEAP_LIVE_SET_H

#include "heap/scope_lists.h"

typedef struct __attribute__((packed, aligned(4))) live_block {
    uint64_t row;
    uint64_t bytes;
    uint32_t context;
    uint32_t owner; /* its thread * 2, + 1 if it is carried */
    uint32_t weight;
} live_block;

/* A leaf holds the keys that differ only in bits 4 to 9, and a branch the leaves that differ only
 * in bits 10 to 14. Branches are few, so their hash table stays in the processor's caches. */
enum { LEAF_SLOTS = 64, SLOT_SHIFT = 4, BRANCH_LEAVES = 32, LEAF_SHIFT = 10 };
#define SLOT_BITS ((uint64_t)(LEAF_SLOTS - 1) << SLOT_SHIFT)
#define LEAF_BITS ((uint64_t)(BRANCH_LEAVES - 1) << LEAF_SHIFT)

typedef struct live_branch {
    uint32_t leaves[BRANCH_LEAVES]; /* a leaf's index + 1, or 0 */
} live_branch;

typedef struct live_leaf {
    uint32_t slots[LEAF_SLOTS]; /* a block's index + 1, or 0 */
} live_leaf;

/* A block that is gone, but that a forked child may still have. */
typedef struct removed_block {
    uint64_t key;
    uint64_t shared_rows; /* the set's, then */
    live_block block;
} removed_block;

/* A zeroed one is empty. */
typedef struct live_set {
    yprof_map branch_of; /* a key without its slot and leaf bits, to an index + 1 */
    YPROF_ARRAY(live_branch) branches;
    YPROF_ARRAY(live_leaf) leaves;
    YPROF_ARRAY(uint64_t) leaf_keys; /* without their slot bits; a spare leaf keeps its last */
    YPROF_ARRAY(live_block) blocks;
    YPROF_ARRAY(uint32_t) spare_leaves, spare_blocks; /* indices + 1 */
    size_t leaves_after_sweep;
    void *ranges; /* a tsearch tree, for heaps whose blocks can be freed in part */
    scope_lists scopes;

    uint64_t shared_rows; /* forked children may have the blocks before this row; or 0 */
    YPROF_ARRAY(removed_block) removed;
    size_t removed_after_sweep;
} live_set;

/* What a slot held, and what it holds now. Each is a block's index + 1, or 0. */
typedef struct slot_exchange {
    uint32_t old, fresh;
} slot_exchange;

typedef void live_visit_fn(void *context, uint64_t key, const live_block *block);

bool live_leaf_is_empty(const live_leaf *leaf);
uint32_t live_add_leaf(live_set *set, uint64_t key);
/* For this many more calls of live_fill. It alone moves the blocks. */
void live_reserve_blocks(live_set *set, size_t count);
/* After that: keeps the next `count` calls of live_slot from moving or reusing any slot, and makes
 * space for as many calls of live_fill and live_empty. */
void live_prepare(live_set *set, size_t count);
void live_visit(const live_set *set, live_visit_fn *visit, void *context);
/* Visits every block, then frees all and leaves the set empty. `visit` may be NULL. Without `keys`
 * it may get 0 for each, and the blocks as they lie in memory, which is much faster. */
void live_clear(live_set *set, live_visit_fn *visit, void *context, bool keys);

/* Ranges do not overlap, and are not empty. */
void live_add_range(live_set *set, uint64_t start, uint64_t end);
void live_remove_range(live_set *set, uint64_t start);
/* Finds one of the ranges that overlap [start, end). */
bool live_find_range(const live_set *set, uint64_t start, uint64_t end, uint64_t *found_start);

/* Starts loading what live_slot will read of the key's branch, unless its hash collides. It has no
 * branch to mispredict, so the cache misses of many calls overlap. */
static inline void live_prefetch(const live_set *set, uint64_t key)
{
    const yprof_map *map = &set->branch_of;
    const size_t branch =
        map->entries[yprof_hash(key & ~(SLOT_BITS | LEAF_BITS)) & (map->capacity - 1)].value;
    __builtin_prefetch(
        &set->branches.items[branch - (branch > 0)].leaves[(key & LEAF_BITS) >> LEAF_SHIFT]);
}

/* What a look-up reads of a set. A loop keeps it in registers, where the set's own members would be
 * loaded again after each store. */
typedef struct live_finder {
    yprof_map branch_of;
    const live_branch *branches;
    live_leaf *leaves;
} live_finder;

static inline live_finder live_finder_of(const live_set *set)
{
    return (live_finder){set->branch_of, set->branches.items, set->leaves.items};
}

/* The key's slot, made if need be. Call live_prepare first. */
static inline uint32_t *live_find(live_finder *finder, live_set *set, uint64_t key)
{
    const size_t branch =
        yprof_map_probe(&finder->branch_of, key & ~(SLOT_BITS | LEAF_BITS))->value;
    size_t leaf = 0;
    if (__builtin_expect(branch != 0, 1))
        leaf = finder->branches[branch - 1].leaves[(key & LEAF_BITS) >> LEAF_SHIFT];
    if (__builtin_expect(!leaf, 0)) {
        leaf = live_add_leaf(set, key & ~SLOT_BITS);
        *finder = live_finder_of(set);
    }
    return &finder->leaves[leaf - 1].slots[(key & SLOT_BITS) >> SLOT_SHIFT];
}

static inline uint32_t *live_slot(live_set *set, uint64_t key)
{
    live_finder finder = live_finder_of(set);
    return live_find(&finder, set, key);
}

/* Whether live_reserve_blocks would do nothing. */
static inline bool live_has_blocks(const live_set *set, size_t count)
{
    return set->spare_blocks.count >= count || set->blocks.capacity - set->blocks.count >= count;
}

static inline live_block *live_block_at(const live_set *set, uint32_t block)
{
    return &set->blocks.items[block - (size_t)1];
}

/* For a block that no slot has any more, or 0. It can be read until the next live_fill. */
static inline void live_release(live_set *set, uint32_t block)
{
    set->spare_blocks.items[set->spare_blocks.count] = block;
    set->spare_blocks.count += block != 0;
}

/* Gives the slot a new block for the caller to write, and releases its old one. */
static inline slot_exchange live_fill(live_set *set, uint32_t *slot)
{
    const slot_exchange made = {*slot, set->spare_blocks.items[--set->spare_blocks.count]};
    *slot = made.fresh;
    live_release(set, made.old);
    return made;
}

/* Releases the slot's block, and returns it. */
static inline uint32_t live_empty(live_set *set, uint32_t *slot)
{
    const uint32_t old = *slot;
    *slot = 0;
    live_release(set, old);
    return old;
}

#endif
