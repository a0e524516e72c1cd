/* One walk over the resident pages and the live blocks, which are both in the order of addresses.
 */
#include <fcntl.h>
#include <unistd.h>

#include "snapshot/resident/owners.h"

/* Allocators with size classes give back whole slabs, of up to about this size. */
enum { SLAB_BYTES = 64 << 10 };

/* Asking for huge pages takes another walk in the kernel, so only with this much free space. */
enum { NOTABLE_FREE_BYTES = 8 << 20 };

typedef struct page_claim {
    size_t site;
    uint64_t bytes; /* a block of no bytes claims one */
} page_claim;

typedef struct heap_walk {
    const stopped_process *process;
    resident_results *results;
    page_owners owners;
    const sorted_blocks *blocks;
    resident_sites *sites;
    size_t next_block;
    uint64_t blocks_end; /* of those that the walk has passed */
    yprof_map kept_by_arena;
    int64_t estimated_live;

    /* The last page that has a live block. */
    uint64_t page_end, page_used, page_claimed;
    YPROF_ARRAY(page_claim) claims;
} heap_walk;

static size_t site_of(resident_sites *sites, uint32_t stack)
{
    uint64_t position = yprof_map_get(&sites->position_of, stack);
    if (!position) {
        YPROF_PUSH(&sites->rows, {stack});
        position = *yprof_map_slot(&sites->position_of, stack) = sites->rows.count;
    }
    return position - 1;
}

static int64_t weight_of(const sorted_block *each)
{
    return YPROF_MAX(each->block.weight, 1);
}

static uint64_t end_of(const sorted_block *each)
{
    return each->address + YPROF_MAX(each->block.bytes, 1);
}

/* Each site's blocks, their bytes, and those on resident pages. */
static void sum_sites(const stopped_process *process, const sorted_blocks *blocks,
                      resident_sites *sites)
{
    const page_run *runs = process->pages.items;
    size_t first = 0;
    YPROF_EACH (each, blocks) {
        const uint64_t end = each->address + each->block.bytes;
        while (first < process->pages.count && runs[first].end <= each->address)
            first++;
        uint64_t resident = 0;
        for (size_t i = first; i < process->pages.count && runs[i].start < end; i++)
            if (runs[i].flags & PAGES_RESIDENT)
                resident += YPROF_MIN(end, runs[i].end) - YPROF_MAX(each->address, runs[i].start);
        const size_t index = site_of(sites, each->stack);
        resident_site *site = &sites->rows.items[index];
        site->blocks += weight_of(each);
        site->bytes += weight_of(each) * (int64_t)each->block.bytes;
        site->resident += weight_of(each) * (int64_t)resident;
    }
}

/* The free rest of the page is shared out by the claims, to the byte. */
static void finish_page(heap_walk *self)
{
    if (!self->claims.count)
        return;
    const uint64_t unused = self->process->page_size - self->page_used;
    uint64_t claimed = 0;
    uint64_t given = 0;
    YPROF_EACH (claim, &self->claims) {
        claimed += claim->bytes;
        const uint64_t due = unused * claimed / self->page_claimed;
        self->sites->rows.items[claim->site].pinned += (int64_t)(due - given);
        given = due;
    }
    self->results->causes[CAUSE_PINNED] += (int64_t)unused;
    self->claims.count = self->page_used = self->page_claimed = 0;
}

static void claim_page(heap_walk *self, size_t site, uint64_t bytes)
{
    if (!self->claims.count || YPROF_LAST(&self->claims).site != site)
        YPROF_PUSH(&self->claims, {site});
    YPROF_LAST(&self->claims).bytes += YPROF_MAX(bytes, 1);
    self->page_claimed += YPROF_MAX(bytes, 1);
    self->page_used += bytes;
}

/* Pages from the last one with a block up to `end`. The next block starts at `next`. */
static void count_empty_pages(heap_walk *self, const owned_pages *pages, uint64_t end,
                              uint64_t next)
{
    const uint64_t start = self->page_end;
    if (start >= end)
        return;
    self->results->causes[pages->cause] += (int64_t)(end - start);
    if (pages->cause != CAUSE_KEPT)
        return;
    if (pages->arena) {
        *yprof_map_slot(&self->kept_by_arena, pages->arena) += end - start;
        self->results->releasable +=
            pages->top_end && next >= pages->top_end ? 0 : (int64_t)(end - start);
        return;
    }
    const uint64_t from =
        YPROF_MAX(start, (self->blocks_end + SLAB_BYTES - 1) & -(uint64_t)SLAB_BYTES);
    const uint64_t to = YPROF_MIN(end, next & -(uint64_t)SLAB_BYTES);
    self->results->releasable += from < to ? (int64_t)(to - from) : 0;
}

/* The part of a block that lies in these pages. It is not empty, unless the block is. */
static void count_block(heap_walk *self, const owned_pages *pages, const sorted_block *each,
                        uint64_t start, uint64_t end)
{
    const uint64_t page_size = self->process->page_size;
    const size_t site = site_of(self->sites, each->stack);
    if (start >= self->page_end) {
        finish_page(self);
        count_empty_pages(self, pages, start & -page_size, each->address);
        self->page_end = (start & -page_size) + page_size;
    }
    self->results->causes[CAUSE_LIVE] += (int64_t)(end - start);
    self->estimated_live += weight_of(each) * (int64_t)(end - start);
    claim_page(self, site, YPROF_MIN(end, self->page_end) - start);
    if (end > self->page_end) {
        finish_page(self);
        self->page_end = (end + page_size - 1) & -page_size;
        claim_page(self, site, end - (self->page_end - page_size));
    }
}

/* A gap after a block is its header or its rounding if no block could fit there. */
static void count_padding(heap_walk *self, const sorted_block *each)
{
    enum { MIN_GLIBC_CHUNK = 32, MIN_CLASS = 16, CLASSES_PER_DOUBLING = 4 };
    const uint64_t gap = each->address - self->blocks_end;
    const uint64_t limit = self->owners.is_glibc
                               ? MIN_GLIBC_CHUNK
                               : YPROF_MAX(MIN_CLASS, each[-1].block.bytes / CLASSES_PER_DOUBLING);
    if (gap < YPROF_MIN(limit, self->process->page_size))
        self->results->padding += (int64_t)gap;
}

static void count_pages(heap_walk *self, const owned_pages *pages)
{
    const sorted_blocks *blocks = self->blocks;
    self->page_end = pages->start;
    for (; self->next_block < blocks->count; self->next_block++) {
        const sorted_block *each = &blocks->items[self->next_block];
        if (each->address >= pages->end)
            break;
        /* Blocks overlap where one allocator is built on another. */
        const uint64_t from = YPROF_MAX(pages->start, self->blocks_end);
        if (end_of(each) > from && from < pages->end) {
            if (self->blocks_end > pages->start)
                count_padding(self, each);
            count_block(self, pages, each, YPROF_MAX(each->address, from),
                        YPROF_MIN(each->address + each->block.bytes, pages->end));
        }
        if (end_of(each) > pages->end)
            break;
        self->blocks_end = YPROF_MAX(self->blocks_end, end_of(each));
    }
    finish_page(self);
    const bool more = self->next_block < blocks->count;
    count_empty_pages(self, pages, pages->end,
                      more ? blocks->items[self->next_block].address : UINT64_MAX);
}

static void count_run(heap_walk *self, const page_run *run)
{
    const int64_t size = (int64_t)(run->end - run->start);
    if (!(run->flags & PAGES_RESIDENT)) {
        self->results->swapped += size;
        return;
    }
    for (uint64_t at = run->start; at < run->end;) {
        const owned_pages pages = page_owners_next(&self->owners, run, at);
        count_pages(self, &pages);
        at = pages.end;
    }
    if (!(run->flags & (PAGES_FILE | PAGES_EXCLUSIVE)))
        self->results->shared += size;
}

static void compare_arenas(const heap_walk *self)
{
    int64_t most = 0;
    for (const yprof_map_entry *at = NULL; (at = yprof_map_next(&self->kept_by_arena, at));) {
        self->results->other_arenas += (int64_t)at->value;
        most = YPROF_MAX(most, (int64_t)at->value);
    }
    self->results->other_arenas -= most;
    self->results->arenas = (int64_t)self->kept_by_arena.count;
}

/* What looks free may hold blocks that are not known. A sampled block stands for some of them. */
static void join_free_space(const heap_walk *self)
{
    int64_t *causes = self->results->causes;
    const int64_t heap = causes[CAUSE_LIVE] + causes[CAUSE_PINNED] + causes[CAUSE_KEPT];
    causes[CAUSE_LIVE] = YPROF_MIN(self->estimated_live, heap);
    causes[CAUSE_UNSPLIT] = heap - causes[CAUSE_LIVE];
    causes[CAUSE_PINNED] = causes[CAUSE_KEPT] = 0;
}

static int64_t huge_bytes_in(const char *path)
{
    static const char key[] = "\nAnonHugePages:";
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return YPROF_NIL;
    char text[4096];
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    text[YPROF_MAX(length, 0)] = '\0';
    const char *line = strstr(text, key);
    return line ? strtoll(line + strlen(key), NULL, 10) * 1024 : YPROF_NIL;
}

static int64_t read_huge_bytes(pid_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/smaps_rollup", pid);
    return huge_bytes_in("/proc/meminfo") == 0 ? 0 : huge_bytes_in(path);
}

void resident_measure(const stopped_process *process, resident_results *results)
{
    static const sorted_blocks no_blocks;
    heap_walk walk = {process, results, .blocks = &no_blocks};
    results->heap_count = process->heaps.count;
    results->sites = YPROF_NEW(resident_sites, results->heap_count);
    const process_heap *blocks_heap = process_default_heap(process);
    for (size_t i = 0; i < results->heap_count; i++) {
        const process_heap *heap = &process->heaps.items[i];
        if (heap == blocks_heap || heap->flags & YPROF_HEAP_RANGES)
            sum_sites(process, &heap->blocks, &results->sites[i]);
        if (heap == blocks_heap) {
            walk.blocks = &heap->blocks;
            walk.sites = &results->sites[i];
        }
    }

    page_owners_open(&walk.owners, process, walk.blocks);
    YPROF_EACH (run, &process->pages)
        count_run(&walk, run);
    results->allocator = walk.owners.allocator;
    compare_arenas(&walk);
    const int64_t unused = results->causes[CAUSE_KEPT] + results->causes[CAUSE_PINNED];
    const bool notable = unused - results->padding >= NOTABLE_FREE_BYTES;
    results->huge = notable ? read_huge_bytes(process->reader) : YPROF_NIL;
    if (!resident_knows_blocks(process))
        join_free_space(&walk);

    page_owners_close(&walk.owners);
    yprof_map_release(&walk.kept_by_arena);
    YPROF_RELEASE(&walk.claims);
}

void resident_release(resident_results *results)
{
    for (size_t i = 0; i < results->heap_count; i++) {
        YPROF_RELEASE(&results->sites[i].rows);
        yprof_map_release(&results->sites[i].position_of);
    }
    free(results->sites);
}
