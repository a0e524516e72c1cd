/* A radix tree with a bit for each byte in its leaves. A node that one range covers becomes FULL,
 * so a huge block costs no more than a small one. */
#include "query/address_set.h"

#include <yprof/support/memory.h>

enum {
    FANOUT_BITS = 6,
    FANOUT = 64,
    LEAF_BITS = 12,
    LEAF_PARENT_BITS = 18,
    ROOT_BITS = 66,
    CACHE_ENTRIES = 4096
};

typedef union node {
    union node *children[FANOUT];
    uint64_t words[FANOUT];
} node;

static node full_node;
#define FULL (&full_node)

/* Caches the parents of leaves. Most blocks lie under one that was used before. */
typedef struct cache_entry {
    uint64_t base;
    node *leaf_parent;
    uint32_t image;
} cache_entry;

struct address_sets {
    node **roots;
    size_t images;
    cache_entry cache[CACHE_ENTRIES];
};

/* The addresses of one node: 2^bits of them, from `base`. */
typedef struct extent {
    uint64_t base;
    unsigned bits;
    uint32_t image;
} extent;

static uint64_t last_address(extent at)
{
    return at.bits >= 64 ? UINT64_MAX : at.base + ((1ULL << at.bits) - 1);
}

static extent child_extent(extent at, uint64_t child)
{
    return (extent){at.base + (child << (at.bits - FANOUT_BITS)), at.bits - FANOUT_BITS, at.image};
}

/* Allocators align their arenas to 64 MiB and more, so the high bits must count too. */
static cache_entry *cache_slot(address_sets *sets, extent at)
{
    const uint64_t index = at.base >> LEAF_PARENT_BITS;
    return &sets->cache[(index + (index >> 8) * 37 + at.image * 257ULL) % CACHE_ENTRIES];
}

/* Returns how many bytes it held. */
static uint64_t free_node(address_sets *sets, node *self, extent at)
{
    if (!self || self == FULL)
        return self ? last_address(at) - at.base + 1 : 0;
    uint64_t held = 0;
    for (uint64_t child = 0; child < FANOUT; child++)
        held += at.bits == LEAF_BITS
                    ? (uint64_t)__builtin_popcountll(self->words[child])
                    : free_node(sets, self->children[child], child_extent(at, child));
    if (at.bits == LEAF_PARENT_BITS)
        cache_slot(sets, at)->leaf_parent = NULL;
    free(self);
    return held;
}

static inline uint64_t add_to_leaf(node *leaf, uint64_t first, uint64_t last)
{
    uint64_t held = 0;
    for (uint64_t at = first, left = last - first + 1; left > 0;) {
        const uint64_t length = YPROF_MIN(left, FANOUT - at % FANOUT);
        const uint64_t mask = UINT64_MAX >> (FANOUT - length) << at % FANOUT;
        uint64_t *word = &leaf->words[at / FANOUT % FANOUT];
        const uint64_t old = *word & mask;
        if (old)
            held += old == mask ? length : (uint64_t)__builtin_popcountll(old);
        *word |= mask;
        at += length;
        left -= length;
    }
    return held;
}

static uint64_t add_to_node(address_sets *sets, node **link, extent at, uint64_t first,
                            uint64_t last)
{
    first = YPROF_MAX(first, at.base);
    last = YPROF_MIN(last, last_address(at));
    if (*link == FULL)
        return last - first + 1;
    if (first == at.base && last == last_address(at)) {
        const uint64_t held = free_node(sets, *link, at);
        *link = FULL;
        return held;
    }
    if (!*link)
        *link = YPROF_NEW(node, 1);
    if (at.bits == LEAF_BITS)
        return add_to_leaf(*link, first, last);
    if (at.bits == LEAF_PARENT_BITS)
        *cache_slot(sets, at) = (cache_entry){at.base, *link, at.image};
    const unsigned shift = at.bits - FANOUT_BITS;
    uint64_t held = 0;
    for (uint64_t child = (first - at.base) >> shift; child <= (last - at.base) >> shift; child++)
        held += add_to_node(sets, &(*link)->children[child], child_extent(at, child), first, last);
    return held;
}

uint64_t address_sets_add(address_sets *sets, uint32_t image, uint64_t start, uint64_t bytes)
{
    if (bytes == 0)
        return 0;
    const uint64_t last = start + YPROF_MIN(bytes - 1, UINT64_MAX - start);
    const extent at = {start >> LEAF_PARENT_BITS << LEAF_PARENT_BITS, LEAF_PARENT_BITS, image};
    const cache_entry *cached = cache_slot(sets, at);
    node *leaf_parent =
        cached->base == at.base && cached->image == image ? cached->leaf_parent : NULL;
    if (!leaf_parent || last > last_address(at) || bytes >> LEAF_PARENT_BITS)
        return add_to_node(sets, &sets->roots[image], (extent){0, ROOT_BITS, image}, start, last);
    node *leaf = leaf_parent->children[(start >> LEAF_BITS) % FANOUT];
    if (leaf && leaf != FULL && (start ^ last) >> LEAF_BITS == 0)
        return add_to_leaf(leaf, start, last);
    return add_to_node(sets, &leaf_parent, at, start, last); /* too short to make it FULL */
}

void address_sets_clear(address_sets *sets, uint32_t image)
{
    free_node(sets, sets->roots[image], (extent){0, ROOT_BITS, image});
    sets->roots[image] = NULL;
}

address_sets *address_sets_new(size_t images)
{
    address_sets *sets = YPROF_NEW(address_sets, 1);
    sets->roots = YPROF_NEW(node *, images);
    sets->images = images;
    return sets;
}

void address_sets_free(address_sets *sets)
{
    if (!sets)
        return;
    for (uint32_t image = 0; image < sets->images; image++)
        address_sets_clear(sets, image);
    free(sets->roots);
    free(sets);
}
