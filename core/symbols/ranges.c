#include "symbols/ranges.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

void ranges_add(range_index *index, uint64_t start, uint64_t end, size_t value)
{
    /* Linkers move the debug info of discarded code to 0 or 1, or to the very top. */
    if (start > 1 && start < end)
        YPROF_PUSH(&index->ranges, {.start = start, .end = end, .value = value});
}

static void sort_by_digit(const code_range *from, code_range *to, size_t count, int shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* By radix: for a short run, qsort on a large library's symbols would be most of the wait for
 * names. */
static void sort(range_index *index)
{
    const size_t count = index->ranges.count;
    uint64_t bits = 0;
    YPROF_EACH (range, &index->ranges)
        bits |= range->start;
    code_range *spare = YPROF_NEW(code_range, count);
    for (int shift = 0; shift < 64 && bits >> shift; shift += 2 * DIGIT_BITS) {
        sort_by_digit(index->ranges.items, spare, count, shift);
        sort_by_digit(spare, index->ranges.items, count, shift + DIGIT_BITS);
    }
    free(spare);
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
