/* A radix tree with a bit for each byte in its leaves. A node that one range covers becomes FULL,
 * so a huge block costs no more than a small one. */
#include "query/address_set.h"

#include <yprof/support/array.h>

#include "trace/vectors.h"

enum {
    FANOUT_BITS = 6,
    FANOUT = 64,
    LEAF_BITS = 12,
    LEAF_PARENT_BITS = 18,
    ROOT_BITS = 66,
    LEAF_SIZE = 1 << LEAF_BITS,
    CACHE_ENTRIES = 4096,
    LOOKAHEAD = 64,
    FIRST_SLAB_NODES = 128,
    MAX_SLAB_NODES = 16384,
    /* A leaf is read this many words at a time, from any of its bytes. */
    WINDOW_WORDS = 4,
    WINDOW_BYTES = WINDOW_WORDS * 8,
    WINDOW_BITS = WINDOW_BYTES * 8,
};

typedef uint64_t window __attribute__((vector_size(WINDOW_BYTES)));

typedef union node {
    union node *children[FANOUT];
    uint64_t words[FANOUT];
    uint8_t bytes[FANOUT * 8 + WINDOW_BYTES];
} node;

static node full_node; /* never written, so it has no children */
#define FULL (&full_node)

/* Caches the parents of leaves. Most blocks lie under one that was used before. */
typedef struct cache_entry {
    uint64_t base;
    node *leaf_parent;
    uint32_t image;
} cache_entry;

struct address_sets {
    node **roots;
    /* Nodes are cut from slabs, which are large enough for huge pages once the sets are. */
    YPROF_ARRAY(node *) slabs;
    size_t slab_nodes, slab_used;
    node *unused; /* linked by their first child */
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

static void add_slab(address_sets *sets)
{
    sets->slab_nodes = YPROF_MIN(sets->slab_nodes * 4 ?: FIRST_SLAB_NODES, MAX_SLAB_NODES);
    sets->slab_used = 0;
    YPROF_PUSH(&sets->slabs, yprof_reallocate(NULL, sets->slab_nodes, sizeof(node)));
}

static node *new_node(address_sets *sets)
{
    node *self = sets->unused;
    if (self) {
        sets->unused = self->children[0];
    } else {
        if (sets->slab_used == sets->slab_nodes)
            add_slab(sets);
        self = &YPROF_LAST(&sets->slabs)[sets->slab_used++];
    }
    return memset(self, 0, sizeof *self);
}

/* Returns how many bytes it held. */
WIDE_VECTORS static uint64_t free_node(address_sets *sets, node *self, extent at)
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
    self->children[0] = sets->unused;
    sets->unused = self;
    return held;
}

#define RAMP(last)                                                                                 \
    {                                                                                              \
        [0 ... WINDOW_BYTES - 1] = 0xff, last                                                      \
    }

/* Sets up to WINDOW_BITS bits from the start of a byte, and returns how many were set before. */
static inline __attribute__((always_inline)) uint64_t add_window(uint8_t *bytes, uint64_t bits)
{
    static const uint8_t ramps[8][2 * WINDOW_BYTES] = {RAMP(0),  RAMP(1),  RAMP(3),  RAMP(7),
                                                       RAMP(15), RAMP(31), RAMP(63), RAMP(127)};
    window mask;
    window old;
    memcpy(&mask, &ramps[bits % 8][WINDOW_BYTES - bits / 8], sizeof mask);
    memcpy(&old, bytes, sizeof old);
    const window added = mask & ~old;
    if (!(added[0] | added[1] | added[2] | added[3]))
        return bits;
    old |= mask;
    memcpy(bytes, &old, sizeof old);
    for (size_t word = 0; word < WINDOW_WORDS; word++)
        bits -= (uint64_t)__builtin_popcountll(added[word]);
    return bits;
}

static inline __attribute__((always_inline)) uint64_t add_to_leaf(node *leaf, uint64_t first,
                                                                  uint64_t bits)
{
    uint8_t *bytes = &leaf->bytes[first % LEAF_SIZE / 8];
    uint64_t held = 0;
    if (first % 8) {
        const uint64_t length = YPROF_MIN(bits, 8 - first % 8);
        const unsigned mask = ((1U << length) - 1) << first % 8;
        held = (uint64_t)__builtin_popcount(*bytes & mask);
        *bytes++ |= (uint8_t)mask;
        bits -= length;
    }
    for (; bits > WINDOW_BITS; bits -= WINDOW_BITS, bytes += WINDOW_BYTES)
        held += add_window(bytes, WINDOW_BITS);
    return held + add_window(bytes, bits);
}

WIDE_VECTORS static uint64_t add_to_node(address_sets *sets, node **link, extent at, uint64_t first,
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
        *link = new_node(sets);
    if (at.bits == LEAF_BITS)
        return add_to_leaf(*link, first, last - first + 1);
    if (at.bits == LEAF_PARENT_BITS)
        *cache_slot(sets, at) = (cache_entry){at.base, *link, at.image};
    const unsigned shift = at.bits - FANOUT_BITS;
    uint64_t held = 0;
    for (uint64_t child = (first - at.base) >> shift; child <= (last - at.base) >> shift; child++)
        held += add_to_node(sets, &(*link)->children[child], child_extent(at, child), first, last);
    return held;
}

static inline extent leaf_parent_extent(uint32_t image, uint64_t address)
{
    return (extent){address >> LEAF_PARENT_BITS << LEAF_PARENT_BITS, LEAF_PARENT_BITS, image};
}

/* NULL if it is not in the cache. */
static inline node *cached_parent(address_sets *sets, extent at)
{
    const cache_entry *cached = cache_slot(sets, at);
    return cached->base == at.base && cached->image == at.image ? cached->leaf_parent : NULL;
}

static uint64_t add_range(address_sets *sets, uint32_t image, uint64_t start, uint64_t bytes)
{
    if (bytes == 0)
        return 0;
    const uint64_t last = start + YPROF_MIN(bytes - 1, UINT64_MAX - start);
    const extent at = leaf_parent_extent(image, start);
    node *leaf_parent = cached_parent(sets, at);
    if (!leaf_parent || last > last_address(at) || bytes >> LEAF_PARENT_BITS)
        return add_to_node(sets, &sets->roots[image], (extent){0, ROOT_BITS, image}, start, last);
    return add_to_node(sets, &leaf_parent, at, start, last); /* too short to make it FULL */
}

/* Finds the leaves of several ranges first, so that their cache misses overlap. Returns how many it
 * added: it stops after one that is long enough to free a leaf. */
WIDE_VECTORS static size_t add_several(address_sets *sets, uint32_t image, const int64_t *starts,
                                       const int64_t *sizes, size_t count, int64_t *held)
{
    node *leaves[LOOKAHEAD];
    for (size_t i = 0; i < count; i++) {
        const uint64_t start = (uint64_t)starts[i];
        const node *parent = cached_parent(sets, leaf_parent_extent(image, start));
        leaves[i] = (parent ? parent : &full_node)->children[start / LEAF_SIZE % FANOUT];
        __builtin_prefetch((const void *)((uintptr_t)leaves[i] + start % LEAF_SIZE / 8));
        __builtin_prefetch(
            (const void *)((uintptr_t)leaves[i] + start % LEAF_SIZE / 8 + WINDOW_BYTES - 1));
        if ((uint64_t)sizes[i] >= LEAF_SIZE)
            count = i + 1;
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t start = (uint64_t)starts[i];
        const uint64_t bytes = (uint64_t)sizes[i];
        if (!leaves[i] || bytes > LEAF_SIZE - start % LEAF_SIZE)
            held[i] = (int64_t)add_range(sets, image, start, bytes);
        else
            held[i] = (int64_t)(leaves[i] == FULL ? bytes : add_to_leaf(leaves[i], start, bytes));
    }
    return count;
}

void address_sets_add(address_sets *sets, uint32_t image, const int64_t *starts,
                      const int64_t *sizes, size_t count, int64_t *held)
{
    for (size_t done = 0; done < count;)
        done += add_several(sets, image, starts + done, sizes + done,
                            YPROF_MIN(count - done, LOOKAHEAD), held + done);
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
    return sets;
}

void address_sets_free(address_sets *sets)
{
    if (!sets)
        return;
    YPROF_EACH (slab, &sets->slabs)
        free(*slab);
    YPROF_RELEASE(&sets->slabs);
    free(sets->roots);
    free(sets);
}
