#include "snapshot/reach/block_index.h"

/* Linux maps nothing above this unless a program asks for it. */
#define USUAL_ADDRESSES ((uint64_t)1 << 47)

/* `first` is the first block that ends in the zone or after it. */
static void add_zone(block_index *self, uint64_t zone, uint32_t first)
{
    const sorted_block *blocks = self->blocks;
    uint32_t after = first;
    while (after < self->count && blocks[after].address >> ZONE_BITS <= zone)
        after++;
    unsigned shift = ZONE_BITS;
    while (shift && (uint64_t)1 << (ZONE_BITS - shift) < after - first)
        shift--;

    self->filter[zone / 64 % FILTER_WORDS] |= (uint64_t)1 << zone % 64;
    *yprof_map_slot(&self->zones, zone) = (uint64_t)self->buckets.count << 8 | shift;
    const size_t count = ((size_t)1 << (ZONE_BITS - shift)) + 1;
    YPROF_RESERVE(&self->buckets, self->buckets.count + count);
    for (size_t i = 0; i < count; i++) {
        const uint64_t start = (zone << ZONE_BITS) + (i << shift);
        while (first + 1 < after && block_end(&blocks[first]) <= start)
            first++;
        self->buckets.items[self->buckets.count++] = first;
    }
}

void block_index_build(block_index *self, const sorted_blocks *blocks)
{
    self->blocks = blocks->items;
    self->count = (uint32_t)blocks->count;
    self->low = blocks->items[0].address;
    const uint64_t high = block_end(&YPROF_LAST(blocks));
    self->span = high - self->low;
    self->address_mask = high <= USUAL_ADDRESSES ? USUAL_ADDRESSES - 1 : UINT64_MAX;

    uint64_t zone = 0; /* the first that has not been added */
    for (uint32_t i = 0; i < self->count; i++) {
        const sorted_block *each = &self->blocks[i];
        zone = YPROF_MAX(zone, each->address >> ZONE_BITS);
        for (; zone <= (block_end(each) - 1) >> ZONE_BITS; zone++)
            add_zone(self, zone, i);
    }
}

void block_index_release(block_index *self)
{
    yprof_map_release(&self->zones);
    YPROF_RELEASE(&self->buckets);
}

uint32_t block_index_from(const block_index *self, uint64_t address)
{
    uint32_t low = 0, high = self->count;
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (block_end(&self->blocks[middle]) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
