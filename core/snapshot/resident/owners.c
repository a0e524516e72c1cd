#include "snapshot/resident/owners.h"

/* glibc's HEAP_MAX_SIZE: each part of a thread's arena starts at a multiple of it. */
#define ARENA_PART ((uint64_t)64 << 20)

enum { MAIN_ARENA = 1, PROBED_BLOCKS = 9 };

/* glibc keeps the size of a block's chunk in the word before it, with three flags. */
static bool fits_glibc_chunk(uint64_t word, uint64_t bytes, uint64_t page_size)
{
    enum { FLAGS = 7, IS_MAPPED = 2, ALIGNMENT = 16, MAX_SLACK = 64 };
    const uint64_t size = word & ~(uint64_t)FLAGS;
    const uint64_t slack = word & IS_MAPPED ? 2 * page_size : MAX_SLACK;
    return size % ALIGNMENT == 0 && size > bytes && size - bytes <= slack;
}

static bool has_glibc_chunks(const stopped_process *process, const sorted_blocks *blocks)
{
    const size_t count = YPROF_MIN(blocks->count, PROBED_BLOCKS);
    const sorted_block *probed[PROBED_BLOCKS];
    memory_range ranges[PROBED_BLOCKS] = {0};
    uint64_t words[PROBED_BLOCKS];
    for (size_t i = 0; i < count; i++) {
        probed[i] = &blocks->items[i * blocks->count / count];
        ranges[i] = (memory_range){probed[i]->address - sizeof *words, probed[i]->address};
    }
    process_read_ranges(process, ranges, count, words);
    size_t fitting = 0;
    for (size_t i = 0; i < count; i++)
        fitting += fits_glibc_chunk(words[i], probed[i]->block.bytes, process->page_size);
    return 2 * fitting > count;
}

static const char *allocator_library(const stopped_process *process)
{
    static const char *const libraries[] = {"/libjemalloc", "/libtcmalloc", "/libmimalloc"};
    YPROF_EACH (mapping, &process->mappings)
        for (size_t i = 0; mapping->executable && i < YPROF_COUNT(libraries); i++)
            if (strstr(mapping->name, libraries[i]))
                return libraries[i] + strlen("/lib");
    return NULL;
}

static void find_mapped(page_owners *self)
{
    const stopped_process *process = self->process;
    YPROF_EACH (heap, &process->heaps) {
        if (!(heap->flags & YPROF_HEAP_RANGES))
            continue;
        self->all_mapped_known |= !heap->sample && (process->unknown == UNKNOWN_NONE ||
                                                    process->unknown == UNKNOWN_SAMPLED);
        YPROF_EACH (each, &heap->blocks) {
            const uint64_t end = each->address + each->block.bytes + process->page_size - 1;
            YPROF_PUSH(&self->mapped,
                       {each->address & -process->page_size, end & -process->page_size});
        }
    }
    memory_ranges_merge(&self->mapped);
}

void page_owners_open(page_owners *self, const stopped_process *process,
                      const sorted_blocks *blocks)
{
    *self = (page_owners){.process = process, .blocks = blocks};
    const char *library = allocator_library(process);
    self->is_glibc = blocks->count ? has_glibc_chunks(process, blocks) : !library;
    self->allocator = self->is_glibc ? "glibc" : library;
    find_mapped(self);
    YPROF_RESIZE(&self->has_thread, process->mappings.count);
    YPROF_EACH (thread, &process->threads) {
        const process_mapping *stack = process_mapping_at(process, thread->stack_pointer);
        if (stack)
            self->has_thread.items[stack - process->mappings.items] = true;
    }
}

void page_owners_close(page_owners *self)
{
    YPROF_RELEASE(&self->mapped);
    YPROF_RELEASE(&self->has_thread);
}

static bool has_block(const page_owners *self, const process_mapping *mapping)
{
    size_t low = 0;
    for (size_t high = self->blocks->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (self->blocks->items[middle].address < mapping->start)
            low = middle + 1;
        else
            high = middle;
    }
    return low < self->blocks->count && self->blocks->items[low].address < mapping->end;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The kernel gives shared memory and huge pages a file's name too. */
static bool is_on_disk(const process_mapping *mapping)
{
    static const char *const in_memory[] = {
        "/dev/zero", "/dev/shm/", "/memfd:", "/SYSV", "/anon_hugepage", "[anon_shmem:"};
    for (size_t i = 0; i < YPROF_COUNT(in_memory); i++)
        if (starts_with(mapping->name, in_memory[i]))
            return false;
    return mapping->inode || strcmp(mapping->name, "[vdso]") == 0;
}

/* A stack, also one that an ended thread has left, follows its guard page, and a module's zeroed
 * data follows the rest of its data. CAUSE_COUNT for neither. */
static resident_cause cause_by_position(const page_owners *self, const process_mapping *mapping)
{
    const size_t index = (size_t)(mapping - self->process->mappings.items);
    if (self->has_thread.items[index])
        return CAUSE_STACKS;
    if (index == 0 || mapping[-1].end != mapping->start || mapping[-1].shared)
        return CAUSE_COUNT;
    const process_mapping *before = &mapping[-1];
    if (!before->readable && !before->inode &&
        before->end - before->start == self->process->page_size)
        return CAUSE_STACKS;
    return before->writable && is_on_disk(before) ? CAUSE_GLOBALS : CAUSE_COUNT;
}

static resident_cause cause_of_mapping(const page_owners *self, const process_mapping *mapping)
{
    if (is_on_disk(mapping))
        return CAUSE_FILES;
    if (strcmp(mapping->name, "[heap]") == 0)
        return CAUSE_KEPT;
    if (strcmp(mapping->name, "[stack]") == 0)
        return CAUSE_STACKS;
    if (mapping->shared || mapping->executable)
        return CAUSE_MAPPINGS;
    /* Outside its arenas, glibc maps nothing but live blocks. */
    if (!self->is_glibc && has_block(self, mapping))
        return CAUSE_KEPT;
    const resident_cause by_position = cause_by_position(self, mapping);
    if (by_position != CAUSE_COUNT)
        return by_position;
    if (!resident_knows_blocks(self->process))
        return CAUSE_KEPT;
    return !self->is_glibc && self->all_mapped_known ? CAUSE_KEPT : CAUSE_MAPPINGS;
}

/* Ends the pages where they enter or leave the ranges, and tells whether they are inside. */
static bool clip_to(const memory_ranges *ranges, size_t *next, owned_pages *pages)
{
    while (*next < ranges->count && ranges->items[*next].end <= pages->start)
        ++*next;
    if (*next == ranges->count)
        return false;
    const memory_range range = ranges->items[*next];
    const bool inside = range.start <= pages->start;
    pages->end = YPROF_MIN(pages->end, inside ? range.end : range.start);
    return inside;
}

static void read_arena_header(page_owners *self, uint64_t address)
{
    const stopped_process *process = self->process;
    const size_t run = process_pages_from(process, address);
    arena_header *header = &self->header;
    self->header_address = address;
    const bool valid = run < process->pages.count && process->pages.items[run].start <= address &&
                       process_read(process, address, header, sizeof *header) && header->arena &&
                       header->arena % ARENA_PART < process->page_size &&
                       header->previous % ARENA_PART == 0 && header->size &&
                       header->size <= header->accessible_size &&
                       header->accessible_size <= ARENA_PART;
    if (!valid)
        *header = (arena_header){0};
}

static bool clip_to_arena(page_owners *self, owned_pages *pages)
{
    const uint64_t part = pages->start & -ARENA_PART;
    pages->end = YPROF_MIN(pages->end, part + ARENA_PART);
    if (self->mapping->inode || part < self->mapping->start)
        return false;
    if (part != self->header_address)
        read_arena_header(self, part);
    if (pages->start >= part + self->header.accessible_size)
        return false;
    /* A part that is all but full has another after it, with the top. */
    const bool is_last = self->header.size < ARENA_PART - ARENA_PART / 64;
    pages->end = YPROF_MIN(pages->end, part + self->header.accessible_size);
    pages->arena = self->header.arena;
    pages->top_end = is_last ? part + self->header.accessible_size : 0;
    return true;
}

owned_pages page_owners_next(page_owners *self, const page_run *run, uint64_t start)
{
    const process_mapping *mapping = &self->process->mappings.items[run->mapping];
    if (mapping != self->mapping) {
        self->mapping = mapping;
        self->mapping_cause = cause_of_mapping(self, mapping);
    }
    owned_pages pages = {start, run->end, self->mapping_cause};
    if (clip_to(&self->process->own, &self->next_own, &pages))
        pages.cause = CAUSE_OWN;
    else if (clip_to(&self->mapped, &self->next_mapped, &pages))
        pages.cause = self->has_thread.items[run->mapping] ? CAUSE_STACKS : CAUSE_MAPPINGS;
    else if (pages.cause == CAUSE_FILES && !(run->flags & PAGES_FILE) && mapping->inode)
        pages.cause = CAUSE_GLOBALS;
    else if (clip_to_arena(self, &pages))
        pages.cause = CAUSE_KEPT;
    else if (self->is_glibc && strcmp(mapping->name, "[heap]") == 0)
        pages.arena = MAIN_ARENA;
    return pages;
}
