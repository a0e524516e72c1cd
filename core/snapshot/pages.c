/* Finds which of a process's pages are resident or swapped. */
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "snapshot/view.h"

/* The PAGEMAP_SCAN request of Linux 6.7, which older headers lack. */
typedef struct scan_request {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, all_of, any_of, returned;
} scan_request;

typedef struct scan_region {
    uint64_t start, end, categories;
} scan_region;

#define SCAN_PAGES _IOWR('f', 16, scan_request)
enum { SCAN_PRESENT = 1 << 3, SCAN_SWAPPED = 1 << 4, SCAN_ZERO_PAGE = 1 << 5 };

/* The bits of a pagemap entry. */
enum { EXCLUSIVE_BIT = 56, GUARD_BIT = 58, FILE_BIT = 61, SWAPPED_BIT = 62, PRESENT_BIT = 63 };

/* It passes over unused address space at no cost. False if the kernel is too old. */
static bool scan_for_pages(const stopped_process *self, int pagemap, memory_ranges *used)
{
    scan_region regions[256] = {0};
    const uint64_t end = YPROF_LAST(&self->mappings).end;
    for (uint64_t start = self->mappings.items[0].start; start < end;) {
        scan_request request = {.size = sizeof request,
                                .start = start,
                                .end = end,
                                .regions = (uintptr_t)regions,
                                .region_count = YPROF_COUNT(regions),
                                .inverted = SCAN_ZERO_PAGE,
                                .all_of = SCAN_ZERO_PAGE,
                                .any_of = SCAN_PRESENT | SCAN_SWAPPED};
        const int count = ioctl(pagemap, SCAN_PAGES, &request);
        if (count < 0 || request.walk_end <= start)
            return false;
        for (int i = 0; i < count; i++)
            YPROF_PUSH(used, {regions[i].start, regions[i].end});
        start = request.walk_end;
    }
    memory_ranges_merge(used);
    return true;
}

/* All but vast reservations, which would take seconds to read. */
static void guess_at_pages(const stopped_process *self, memory_ranges *used)
{
    const uint64_t vast = (uint64_t)4 << 30;
    used->count = 0;
    YPROF_EACH (each, &self->mappings)
        if (each->readable || each->writable || each->end - each->start < vast)
            YPROF_PUSH(used, {each->start, each->end});
}

static uint32_t flags_of(uint64_t entry)
{
    const uint32_t where = entry >> PRESENT_BIT & 1                                ? PAGES_RESIDENT
                           : entry >> SWAPPED_BIT & 1 && !(entry >> GUARD_BIT & 1) ? PAGES_SWAPPED
                                                                                   : 0;
    return !where ? 0
                  : where | (entry >> FILE_BIT & 1 ? PAGES_FILE : 0) |
                        (entry >> EXCLUSIVE_BIT & 1 ? PAGES_EXCLUSIVE : 0);
}

/* Pages come in order. */
static void add_page(stopped_process *self, uint64_t address, uint32_t flags)
{
    if (self->pages.count) {
        page_run *last = &YPROF_LAST(&self->pages);
        if (last->end == address && last->flags == flags &&
            address < self->mappings.items[last->mapping].end) {
            last->end += self->page_size;
            return;
        }
    }
    const process_mapping *mapping = process_mapping_at(self, address);
    if (mapping)
        YPROF_PUSH(&self->pages, {address, address + self->page_size, flags,
                                  (uint32_t)(mapping - self->mappings.items)});
}

enum { WINDOW_PAGES = 2048, MAX_GAP_PAGES = 128 };

/* Where one read that begins at `start`, within the first of these ranges, should end. */
static uint64_t window_end(const stopped_process *self, uint64_t start, const memory_range *range,
                           const memory_range *last)
{
    const uint64_t limit = start + WINDOW_PAGES * self->page_size;
    while (range < last && range[1].start < limit &&
           range[1].start - range->end <= MAX_GAP_PAGES * self->page_size)
        range++;
    return YPROF_MIN(range->end, limit);
}

static bool read_entries(stopped_process *self, int pagemap, const memory_ranges *used)
{
    uint64_t entries[WINDOW_PAGES];
    uint64_t loaded_end = 0;
    uint64_t loaded_start = 0;
    YPROF_EACH (range, used) {
        for (uint64_t at = range->start; at < range->end; at += self->page_size) {
            if (at >= loaded_end) {
                loaded_start = at;
                loaded_end = window_end(self, at, range, &YPROF_LAST(used));
                const size_t size = (loaded_end - at) / self->page_size * sizeof *entries;
                errno = ESRCH;
                if (pread(pagemap, entries, size,
                          (off_t)(at / self->page_size * sizeof *entries)) != (ssize_t)size)
                    return false;
            }
            const uint32_t flags = flags_of(entries[(at - loaded_start) / self->page_size]);
            if (flags)
                add_page(self, at, flags);
        }
    }
    return true;
}

bool process_read_pages(stopped_process *self)
{
    const int pagemap = process_open(self, "pagemap");
    if (pagemap < 0)
        return false;
    memory_ranges used = {0};
    if (!scan_for_pages(self, pagemap, &used))
        guess_at_pages(self, &used);
    const bool read = read_entries(self, pagemap, &used);
    YPROF_RELEASE(&used);
    close(pagemap);
    return read;
}
