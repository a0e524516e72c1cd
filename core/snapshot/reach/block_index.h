/* Finds the block that an address lies in. The address space is cut into zones, and each zone that
 * has blocks into a bucket for every one or two, so the index grows with the blocks and not their
 * bytes. */
#ifndef CORE_SNAPSHOT_REACH_BLOCK_INDEX_H
#define CORE_SNAPSHOT_REACH_BLOCK_INDEX_H

#include "heap/sorted_blocks.h"

enum { ZONE_BITS = 21, FILTER_WORDS = 1024, MAX_BLOCKS = INT32_MAX };
#define NO_BLOCK UINT32_MAX

/* Below this, small numbers and parts of pointers look like unaligned addresses. The heap of a
 * program that is not position-independent lies there. */
enum { HIGH_BITS = 40 };
#define HIGH_ADDRESSES ((uint64_t)1 << HIGH_BITS)

typedef struct block_index {
    const sorted_block *blocks;
    uint32_t count;
    uint64_t low, span;
    uint64_t address_mask;         /* the bits above it may hold a tag */
    uint64_t filter[FILTER_WORDS]; /* a bit for each zone, by the low bits of its number */
    yprof_map zones;               /* to its first bucket * 256 + the log of a bucket's size */
    YPROF_ARRAY(uint32_t) buckets; /* the first block that ends after the bucket's start */

    uint8_t least_top, most_top; /* of bits 40 to 47, in the high addresses of blocks */
    uint64_t low_starts_end;     /* no low block starts from here on; 0 if there is none */
    uint64_t *low_starts;        /* a bit for each start, by a hash */
    unsigned low_start_bits;     /* the log of the number of bits */
} block_index;

/* Fills a zeroed index. There are 1 to MAX_BLOCKS blocks, and they outlive it. */
void block_index_build(block_index *self, const sorted_blocks *blocks);
void block_index_release(block_index *self);

/* The first block that ends after this address, or `count`. It searches all blocks. */
uint32_t block_index_from(const block_index *self, uint64_t address);

/* An empty block has one address too. So has an empty array of C++ objects, which lies past the
 * word that has its count; a block that starts there has that address first. */
static inline uint64_t block_end(const sorted_block *each)
{
    return each->address + each->block.bytes + !(each->block.bytes & ~sizeof(size_t));
}

/* Rules out most words without a branch. */
static inline bool block_index_may_have(const block_index *self, uint64_t address)
{
    const uint64_t zone = address >> ZONE_BITS;
    return (address - self->low < self->span) & self->filter[zone / 64 % FILTER_WORDS] >> zone % 64;
}

static inline uint64_t low_start_hash(const block_index *self, uint64_t address)
{
    const uint64_t word = address / sizeof address;
    return (word + (word >> self->low_start_bits) * 0x9e3779b1U) &
           (((uint64_t)1 << self->low_start_bits) - 1);
}

/* Only if there are low blocks. */
static inline bool block_index_may_start_low(const block_index *self, uint64_t address)
{
    const uint64_t bit = low_start_hash(self, address);
    return (address < self->low_starts_end) & self->low_starts[bit / 64] >> bit % 64;
}

/* A look-up has two steps, so that many can wait for memory at once. NULL if no block is near. */
static inline const uint32_t *block_index_bucket(const block_index *self, uint64_t address)
{
    const uint64_t zone = yprof_map_probe(&self->zones, address >> ZONE_BITS)->value;
    const uint64_t within = address & (((uint64_t)1 << ZONE_BITS) - 1);
    return zone ? &self->buckets.items[(zone >> 8) + (within >> (zone & 0xff))] : NULL;
}

static inline uint32_t block_index_search(const block_index *self, const uint32_t *bucket,
                                          uint64_t address)
{
    uint32_t first = bucket[0];
    for (uint32_t count = bucket[1] - first + 1; count > 1; count -= count / 2)
        first += self->blocks[first + count / 2].address <= address ? count / 2 : 0;
    const sorted_block *found = &self->blocks[first];
    return found->address <= address && address < block_end(found) ? first : NO_BLOCK;
}

static inline uint32_t block_index_find(const block_index *self, uint64_t address)
{
    const uint32_t *bucket = block_index_bucket(self, address);
    return bucket ? block_index_search(self, bucket, address) : NO_BLOCK;
}

#endif
