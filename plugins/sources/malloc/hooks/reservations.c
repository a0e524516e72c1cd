#include "reservations.h"

#include <string.h>

#include "process_lock.h"

/* As many mappings as the kernel gives a process by default. */
enum { MAX_RESERVATIONS = 1 << 16 };

static process_lock lock;
static page_range ranges[MAX_RESERVATIONS]; /* the highest first, as the kernel hands them out */
static size_t count;
static atomic_bool ever_reserved;

/* How many end above the address. */
static size_t ending_above(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (ranges[middle].end > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool insert(page_range added)
{
    if (added.start >= added.end || count == MAX_RESERVATIONS)
        return false;
    const size_t at = ending_above(added.start);
    memmove(&ranges[at + 1], &ranges[at], (count - at) * sizeof added);
    ranges[at] = added;
    count++;
    return true;
}

static page_range cut(page_range within)
{
    const size_t after = ending_above(within.start);
    if (!after || ranges[after - 1].start >= within.end || within.start >= within.end)
        return (page_range){0};
    const page_range whole = ranges[after - 1];
    memmove(&ranges[after - 1], &ranges[after], (count - after) * sizeof whole);
    count--;
    const bool keeps_start = insert((page_range){whole.start, within.start});
    const bool keeps_end = insert((page_range){within.end, whole.end});
    return (page_range){keeps_start ? within.start : whole.start,
                        keeps_end ? within.end : whole.end};
}

bool reservations_add(page_range added)
{
    ever_reserved = true;
    lock_take(&lock);
    const bool inserted = insert(added);
    lock_release(&lock);
    return inserted;
}

page_range reservations_take(page_range within)
{
    if (!ever_reserved)
        return (page_range){0};
    lock_take(&lock);
    const page_range piece = cut(within);
    lock_release(&lock);
    return piece;
}
