#include "snapshot/reach/allocators.h"

#include "protocol/allocator_memory.h"
#include "snapshot/reach/glibc.h"

static bool add_slots(const stopped_process *process, size_t offset, size_t count,
                      memory_ranges *ranges)
{
    _Static_assert(sizeof(range_slot) == sizeof(memory_range), "slots are read as ranges");
    const size_t first = ranges->count;
    YPROF_RESIZE(ranges, first + count);
    const bool read = !count || process_read(process, process->allocator_memory + offset,
                                             ranges->items + first, count * sizeof(range_slot));
    ranges->count = first;
    for (size_t i = first; i < first + count; i++)
        if (ranges->items[i].start && ranges->items[i].start < ranges->items[i].end)
            ranges->items[ranges->count++] = ranges->items[i];
    return read;
}

bool allocators_find(const stopped_process *process, allocator_ranges *found, yprof_error *error)
{
    struct {
        uint32_t mapping_slots, own_blocks_overflowed;
        uint8_t own_block_counts[OWN_BUCKETS];
    } head;
    _Static_assert(sizeof head == offsetof(allocator_memory, mappings), "the layouts differ");
    bool read = process_read(process, process->allocator_memory, &head, sizeof head) &&
                add_slots(process, offsetof(allocator_memory, mappings),
                          YPROF_MIN(head.mapping_slots, MAX_ALLOCATOR_MAPPINGS), &found->mapped);
    for (size_t bucket = 0; bucket < OWN_BUCKETS && read; bucket++)
        if (head.own_block_counts[bucket])
            read = add_slots(process,
                             offsetof(allocator_memory, own_blocks) +
                                 bucket * OWN_BUCKET_SLOTS * sizeof(range_slot),
                             OWN_BUCKET_SLOTS, &found->own_blocks);
    if (!read)
        return yprof_fail(error, "its memory could not be read");
    if (head.own_blocks_overflowed)
        return yprof_fail(error, "too many of its blocks were yprof's own to keep track of");

    found->is_inferred = !head.mapping_slots;
    if (found->is_inferred || head.mapping_slots >= MAX_ALLOCATOR_MAPPINGS)
        glibc_add_heaps(process, &found->mapped);
    memory_ranges_merge(&found->mapped);
    memory_ranges_merge(&found->own_blocks);
    return true;
}

void allocators_release(allocator_ranges *found)
{
    YPROF_RELEASE(&found->mapped);
    YPROF_RELEASE(&found->own_blocks);
}
