#include "reservations.h"

#include <string.h>

#include "process_lock.h"

/* As many mappings as the kernel gives a process by default. */
enum { MOST_RESERVATIONS = 1 << 16 };

static process_lock lock;
static span spans[MOST_RESERVATIONS]; /* the highest first, as the kernel hands them out */
static size_t count;
static atomic_bool ever_reserved;

/* How many end above the address. */
static size_t ending_above(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (spans[middle].end > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool insert(span added)
{
    if (added.start >= added.end || count == MOST_RESERVATIONS)
        return false;
    const size_t at = ending_above(added.start);
    memmove(&spans[at + 1], &spans[at], (count - at) * sizeof added);
    spans[at] = added;
    count++;
    return true;
}

static span cut(span within)
{
    const size_t after = ending_above(within.start);
    if (!after || spans[after - 1].start >= within.end || within.start >= within.end)
        return (span){0};
    const span whole = spans[after - 1];
    memmove(&spans[after - 1], &spans[after], (count - after) * sizeof whole);
    count--;
    const bool keeps_start = insert((span){whole.start, within.start});
    const bool keeps_end = insert((span){within.end, whole.end});
    return (span){keeps_start ? within.start : whole.start, keeps_end ? within.end : whole.end};
}

bool reservations_add(span added)
{
    ever_reserved = true;
    lock_take(&lock);
    const bool inserted = insert(added);
    lock_release(&lock);
    return inserted;
}

span reservations_take(span within)
{
    if (!ever_reserved)
        return (span){0};
    lock_take(&lock);
    const span piece = cut(within);
    lock_release(&lock);
    return piece;
}
