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
    size_t offsets[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        offsets[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        offsets[digit] += offsets[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[offsets[(from[i].start >> shift) % DIGITS]++] = from[i];
}

static bool is_sorted(const range_index *index)
{
    for (size_t i = 1; i < index->ranges.count; i++)
        if (index->ranges.items[i - 1].start > index->ranges.items[i].start)
            return false;
    return true;
}

/* A radix sort: in a short recording, qsort on a large library's symbols would be most of the wait
 * for names. */
static void sort(range_index *index)
{
    const size_t count = index->ranges.count;
    uint64_t bits = 0;
    YPROF_EACH (range, &index->ranges)
        bits |= range->start;
    code_range *scratch = YPROF_NEW(code_range, count);
    for (int shift = 0; shift < 64 && bits >> shift; shift += 2 * DIGIT_BITS) {
        sort_by_digit(index->ranges.items, scratch, count, shift);
        sort_by_digit(scratch, index->ranges.items, count, shift + DIGIT_BITS);
    }
    free(scratch);
}

static void prepare(range_index *index)
{
    if (!is_sorted(index))
        sort(index);
    uint64_t max_end = 0;
    YPROF_EACH (range, &index->ranges)
        range->max_end = max_end = YPROF_MAX(max_end, range->end);
    index->sorted = index->ranges.count;
}

static const code_range *covering_before(const range_index *index, size_t end, uint64_t address)
{
    const code_range *ranges = index->ranges.items;
    while (end > 0 && ranges[--end].max_end > address)
        if (ranges[end].end > address)
            return &ranges[end];
    return NULL;
}

const code_range *ranges_find(range_index *index, uint64_t address)
{
    if (index->sorted < index->ranges.count)
        prepare(index);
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
