#include "regions.h"

#include <string.h>
#include <sys/mman.h>

enum { FIRST_CAPACITY = 128 };

static region first_regions[FIRST_CAPACITY];
static region *regions = first_regions; /* the highest first, as the kernel hands them out */
static size_t count, capacity = FIRST_CAPACITY;

/* How many end above the address. */
static size_t ending_above(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (regions[middle].pages.end > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool grow(void)
{
    const size_t size = capacity * sizeof *regions;
    void *larger = mmap(NULL, 4 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (larger == MAP_FAILED)
        return false;
    region *old = regions;
    regions = memcpy(larger, old, size);
    capacity *= 4;
    if (old != first_regions)
        munmap(old, size);
    return true;
}

static bool insert(size_t at, region added)
{
    if (count == capacity && !grow())
        return false;
    memmove(&regions[at + 1], &regions[at], (count - at) * sizeof added);
    regions[at] = added;
    count++;
    return true;
}

static void erase(size_t from, size_t to)
{
    memmove(&regions[from], &regions[to], (count - to) * sizeof *regions);
    count -= to - from;
}

/* A shared one keeps its own ends, since shmdt names only its start. */
static bool can_join(region lower, region upper)
{
    return lower.pages.end == upper.pages.start && !lower.shared && !upper.shared &&
           lower.closed == upper.closed;
}

bool regions_add(region added)
{
    const size_t at = ending_above(added.pages.start);
    const bool joins_upper = at && can_join(added, regions[at - 1]);
    const bool joins_lower = at < count && can_join(regions[at], added);
    if (joins_upper)
        regions[at - 1].pages.start = joins_lower ? regions[at].pages.start : added.pages.start;
    if (joins_upper && joins_lower)
        erase(at, at + 1);
    else if (joins_lower)
        regions[at].pages.end = added.pages.end;
    return joins_upper || joins_lower || insert(at, added);
}

region regions_first(page_range within)
{
    const size_t after = ending_above(within.start);
    if (!after || regions[after - 1].pages.start >= within.end || within.start >= within.end)
        return (region){0};
    region part = regions[after - 1];
    if (part.pages.start < within.start)
        part.pages.start = within.start;
    if (part.pages.end > within.end)
        part.pages.end = within.end;
    return part;
}

void regions_remove(page_range pages)
{
    const size_t to = ending_above(pages.start);
    size_t from = to;
    while (from && regions[from - 1].pages.start < pages.end)
        from--;
    if (from == to || pages.start >= pages.end)
        return;
    region upper = regions[from];
    region lower = regions[to - 1];
    upper.pages.start = pages.end;
    lower.pages.end = pages.start;
    erase(from, to);
    if (lower.pages.start < lower.pages.end)
        insert(from, lower);
    if (upper.pages.start < upper.pages.end)
        insert(from, upper);
}
