#include "snapshot/reach/block_index.h"

/* Linux maps nothing above this unless a program asks for it. */
#define USUAL_ADDRESSES ((uint64_t)1 << 47)

/* Takes the first block that lies in the zone, and returns the last. */
static uint32_t add_zone(block_index *self, uint64_t zone, uint32_t first)
{
    const sorted_block *blocks = self->blocks;
    uint32_t after = block_index_from(self, (zone + 1) << ZONE_BITS);
    after += after < self->count && blocks[after].address >> ZONE_BITS <= zone;
    unsigned shift = ZONE_BITS;
    while (shift && (uint64_t)1 << (ZONE_BITS - shift) < (after - first) / 2)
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
    return first;
}

static void describe_high_blocks(block_index *self, uint64_t end)
{
    const uint32_t first = block_index_from(self, HIGH_ADDRESSES);
    const uint64_t start = first < self->count ? self->blocks[first].address : UINT64_MAX;
    self->least_top = (uint8_t)YPROF_MIN(YPROF_MAX(start >> HIGH_BITS, 1), UINT8_MAX);
    self->most_top = (uint8_t)YPROF_MIN(YPROF_MAX(end >> HIGH_BITS, self->least_top), UINT8_MAX);
}

static void describe_low_blocks(block_index *self)
{
    enum { BITS_PER_BLOCK = 16, MIN_LOG = 17 };
    if (self->low >= HIGH_ADDRESSES)
        return;
    for (self->low_start_bits = MIN_LOG;
         (uint64_t)1 << self->low_start_bits < (uint64_t)self->count * BITS_PER_BLOCK;)
        self->low_start_bits++;
    self->low_starts = YPROF_NEW(uint64_t, ((size_t)1 << self->low_start_bits) / 64);
    for (uint32_t i = 0; i < self->count && self->blocks[i].address < HIGH_ADDRESSES; i++) {
        const uint64_t bit = low_start_hash(self, self->blocks[i].address);
        self->low_starts[bit / 64] |= (uint64_t)1 << bit % 64;
        self->low_starts_end = self->blocks[i].address + 1;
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
    describe_high_blocks(self, high);
    describe_low_blocks(self);

    for (uint64_t zone = 0, first = 0; first < self->count; zone++) {
        zone = YPROF_MAX(zone, self->blocks[first].address >> ZONE_BITS);
        first = add_zone(self, zone, (uint32_t)first);
        first += block_end(&self->blocks[first]) <= (zone + 1) << ZONE_BITS;
    }
}

void block_index_release(block_index *self)
{
    yprof_map_release(&self->zones);
    YPROF_RELEASE(&self->buckets);
    free(self->low_starts);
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
