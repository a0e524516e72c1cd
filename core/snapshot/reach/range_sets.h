/* Questions about ranges that are sorted and do not overlap. */
#ifndef CORE_SNAPSHOT_REACH_RANGE_SETS_H
#define CORE_SNAPSHOT_REACH_RANGE_SETS_H

#include "snapshot/stopped_process.h"

static inline bool range_has(memory_range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

/* The index of the first range that ends after this address; their count if there is none. */
static inline size_t ranges_from(const memory_ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The range that has this address, or NULL. */
static inline const memory_range *ranges_at(const memory_ranges *ranges, uint64_t address)
{
    const size_t found = ranges_from(ranges, address);
    return found < ranges->count && ranges->items[found].start <= address ? &ranges->items[found]
                                                                          : NULL;
}

#endif
