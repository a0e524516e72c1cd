#include "symbols/ranges.h"

void ranges_add(range_index *index, uint64_t start, uint64_t end, size_t value)
{
    /* Linkers move the debug info of discarded code to 0 or 1, or to the very top. */
    if (start > 1 && start < end)
        YPROF_PUSH(&index->ranges, {.start = start, .end = end, .value = value});
}

static int by_start(const void *left, const void *right)
{
    const uint64_t a = ((const code_range *)left)->start;
    const uint64_t b = ((const code_range *)right)->start;
    return (a > b) - (a < b);
}

static void sort(range_index *index)
{
    qsort(index->ranges.items, index->ranges.count, sizeof(code_range), by_start);
    uint64_t reach = 0;
    YPROF_EACH (range, &index->ranges)
        range->reach = reach = YPROF_MAX(reach, range->end);
    index->sorted = index->ranges.count;
}

static const code_range *covering_before(const range_index *index, size_t end, uint64_t address)
{
    const code_range *ranges = index->ranges.items;
    while (end > 0 && ranges[--end].reach > address)
        if (ranges[end].end > address)
            return &ranges[end];
    return NULL;
}

const code_range *ranges_find(range_index *index, uint64_t address)
{
    if (index->sorted < index->ranges.count)
        sort(index);
    size_t low = 0;
    for (size_t high = index->ranges.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (index->ranges.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return covering_before(index, low, address);
}

const code_range *ranges_next(const range_index *index, const code_range *found, uint64_t address)
{
    return covering_before(index, (size_t)(found - index->ranges.items), address);
}

void ranges_release(range_index *index)
{
    YPROF_RELEASE(&index->ranges);
    index->sorted = 0;
}
