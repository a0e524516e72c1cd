#include "runtime/allocator_memory.h"

#include <yprof/support/map.h>

allocator_memory allocators;

/* Returns the slot's index, or `capacity` if none is vacant. */
static uint32_t fill_vacant(range_slot *slots, uint32_t capacity, uint64_t start, uint64_t end)
{
    for (uint32_t i = 0; i < capacity; i++) {
        uint64_t vacant = 0;
        if (!slots[i].start && atomic_compare_exchange_strong(&slots[i].start, &vacant, start)) {
            slots[i].end = end;
            return i;
        }
    }
    return capacity;
}

static void add_mapping(uint64_t start, uint64_t end)
{
    const uint32_t slot = fill_vacant(allocators.mappings, MAX_ALLOCATOR_MAPPINGS, start, end);
    for (uint32_t used = allocators.mapping_slots; used <= slot && slot < MAX_ALLOCATOR_MAPPINGS;)
        atomic_compare_exchange_weak(&allocators.mapping_slots, &used, slot + 1);
}

void allocator_mapped(uint64_t start, uint64_t bytes)
{
    const uint32_t count = allocators.mapping_slots;
    for (range_slot *each = allocators.mappings; each < allocators.mappings + count; each++) {
        uint64_t end = each->end;
        if (end < start || each->start > start)
            continue;
        /* The break grows in many small steps. */
        if (end >= start + bytes || atomic_compare_exchange_strong(&each->end, &end, start + bytes))
            return;
    }
    add_mapping(start, start + bytes);
}

/* Where two threads change one slot at once, a range may be forgotten. It is then scanned, which
 * can hide a leak but never shows a false one. */
void allocator_unmapped(uint64_t start, uint64_t bytes)
{
    const uint64_t end = start + bytes;
    for (uint32_t i = 0; i < allocators.mapping_slots; i++) {
        range_slot *slot = &allocators.mappings[i];
        uint64_t old_end = slot->end;
        const uint64_t old_start = slot->start;
        if (old_end <= start || old_start >= end ||
            !atomic_compare_exchange_strong(&slot->end, &old_end, 0))
            continue;
        slot->start = 0;
        if (old_start < start)
            add_mapping(old_start, start);
        if (old_end > end)
            add_mapping(end, old_end);
    }
}

static size_t bucket_of(uint64_t start)
{
    return yprof_hash(start) % OWN_BUCKETS;
}

void own_allocated(uint64_t start, uint64_t bytes)
{
    const size_t bucket = bucket_of(start);
    if (fill_vacant(allocators.own_blocks[bucket], OWN_BUCKET_SLOTS, start, start + bytes) <
        OWN_BUCKET_SLOTS)
        allocators.own_block_counts[bucket]++;
    else
        allocators.own_blocks_overflowed = 1;
}

void own_freed(uint64_t start)
{
    const size_t bucket = bucket_of(start);
    for (size_t i = 0; i < OWN_BUCKET_SLOTS && allocators.own_block_counts[bucket]; i++) {
        range_slot *slot = &allocators.own_blocks[bucket][i];
        if (slot->start == start) {
            slot->end = 0;
            slot->start = 0;
            allocators.own_block_counts[bucket]--;
            return;
        }
    }
}
