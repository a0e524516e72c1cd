#include "snapshot/stopped_process.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/uio.h>
#include <unistd.h>

#include "snapshot/view.h"

const process_heap *process_default_heap(const stopped_process *self)
{
    YPROF_EACH (heap, &self->heaps)
        if (heap->flags & YPROF_HEAP_GENERAL)
            return heap;
    return NULL;
}

static int compare_to_mapping(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const process_mapping *mapping = item;
    return (address >= mapping->end) - (address < mapping->start);
}

const process_mapping *process_mapping_at(const stopped_process *self, uint64_t address)
{
    return self->mappings.count ? bsearch(&address, self->mappings.items, self->mappings.count,
                                          sizeof(process_mapping), compare_to_mapping)
                                : NULL;
}

size_t process_pages_from(const stopped_process *self, uint64_t address)
{
    size_t low = 0;
    for (size_t high = self->pages.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (self->pages.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int process_open(const stopped_process *self, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", self->reader, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

uint64_t process_stack_start(const stopped_process *self)
{
    enum { NAME_FIELD = 2, STACK_FIELD = 28 };
    char text[1024] = "";
    const int file = process_open(self, "stat");
    if (file < 0)
        return 0;
    const char *at = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(file);
    for (int field = NAME_FIELD; at && field < STACK_FIELD; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

/* Slower than process_vm_readv, but it gets at pages that the program has protected. */
static bool read_by_force(const stopped_process *self, int memory, memory_range range, char *to)
{
    bool whole = true;
    for (uint64_t at = range.start; at < range.end;) {
        ssize_t got = pread(memory, to, range.end - at, (off_t)at);
        if (got <= 0) {
            /* At 0, the process has no memory any more. */
            const uint64_t rest_of_page = self->page_size - at % self->page_size;
            got = (ssize_t)YPROF_MIN(range.end - at, got ? rest_of_page : SSIZE_MAX);
            memset(to, 0, (size_t)got);
            whole = false;
        }
        at += (uint64_t)got;
        to += got;
    }
    return whole;
}

/* process_vm_readv pins the pages, which gives the process a copy of each that it shares through
 * fork. /proc/PID/mem leaves them shared. */
static bool has_shared_pages(const stopped_process *self, memory_range range)
{
    for (size_t i = process_pages_from(self, range.start);
         i < self->pages.count && self->pages.items[i].start < range.end; i++)
        if (!(self->pages.items[i].flags & (PAGES_FILE | PAGES_EXCLUSIVE)))
            return true;
    return false;
}

bool process_read_ranges(const stopped_process *self, const memory_range *ranges, size_t count,
                         void *to)
{
    char *next = to;
    bool whole = true;
    int memory = -1;
    while (count) {
        struct iovec remote[IOV_MAX];
        const size_t limit = YPROF_MIN(count, IOV_MAX);
        struct iovec local = {next, 0};
        size_t batch = 0;
        for (; batch < limit && !has_shared_pages(self, ranges[batch]); batch++) {
            const memory_range range = ranges[batch];
            remote[batch] = (struct iovec){(void *)range.start, range.end - range.start};
            local.iov_len += remote[batch].iov_len;
        }
        const ssize_t result =
            batch ? process_vm_readv(self->reader, &local, 1, remote, batch, 0) : 0;
        size_t got = result > 0 ? (size_t)result : 0;
        size_t done = 0;
        for (; done < batch && got >= remote[done].iov_len; done++) {
            got -= remote[done].iov_len;
            next += remote[done].iov_len;
        }
        if (done < limit) {
            if (memory < 0)
                memory = process_open(self, "mem");
            const memory_range rest = {ranges[done].start + got, ranges[done].end};
            whole &= read_by_force(self, memory, rest, next + got);
            next += ranges[done].end - ranges[done].start;
            done++;
        }
        ranges += done;
        count -= done;
    }
    if (memory >= 0)
        close(memory);
    return whole;
}

bool process_read(const stopped_process *self, uint64_t address, void *to, size_t size)
{
    if (size <= UINT64_MAX - address)
        return process_read_ranges(self, &(memory_range){address, address + size}, 1, to);
    memset(to, 0, size);
    return false;
}

static int compare_starts(const void *left, const void *right)
{
    const memory_range *a = left;
    const memory_range *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void memory_ranges_merge(memory_ranges *ranges)
{
    if (!ranges->count)
        return;
    qsort(ranges->items, ranges->count, sizeof *ranges->items, compare_starts);
    memory_range *last = ranges->items;
    YPROF_EACH (each, ranges) {
        if (each->start > last->end)
            *++last = *each;
        else
            last->end = YPROF_MAX(last->end, each->end);
    }
    ranges->count = (size_t)(last - ranges->items) + 1;
}

bool process_copy_heaps(stopped_process *self, const recorder *trace)
{
    bool inherited_are_known = true;
    yprof_heap_info info;
    yprof_heap *heap = NULL;
    for (size_t i = 0; (heap = heap_at(trace, i, &info)); i++) {
        if (info.flags & (YPROF_HEAP_NO_ADDRESSES | YPROF_HEAP_NO_SIZES))
            continue;
        YPROF_PUSH(&self->heaps, {heap, yprof_copy(info.name), info.flags, info.sample});
        inherited_are_known &=
            heap_sort_blocks(heap, self->thread, &YPROF_LAST(&self->heaps).blocks);
        heap_moving_blocks(heap, self->thread, &self->moving_blocks);
    }
    return inherited_are_known;
}

void process_release(stopped_process *self)
{
    YPROF_EACH (thread, &self->threads) {
        YPROF_RELEASE(&thread->registers);
        YPROF_RELEASE(&thread->moving);
    }
    YPROF_EACH (heap, &self->heaps) {
        free(heap->name);
        YPROF_RELEASE(&heap->blocks);
    }
    YPROF_RELEASE(&self->mappings);
    YPROF_RELEASE(&self->pages);
    YPROF_RELEASE(&self->own);
    YPROF_RELEASE(&self->threads);
    YPROF_RELEASE(&self->heaps);
    YPROF_RELEASE(&self->moving_blocks);
    free(self->mapping_names);
}
