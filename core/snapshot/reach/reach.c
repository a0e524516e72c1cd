#include "snapshot/reach/reach.h"

#include "snapshot/reach/glibc.h"
#include "snapshot/reach/range_sets.h"
#include "snapshot/reach/roots.h"
#include "snapshot/reach/suppressions.h"

struct reach_scan {
    const stopped_process *process;
    const process_heap *heap;
    program_mappings mappings;
    loaded_modules modules;
    YPROF_ARRAY(char *) suppressions;
    holders holders;
    block_mark *marks; /* NULL if the process has no blocks of its own */
};

reach_scan *reach_new(const stopped_process *process, recorder *owner)
{
    reach_scan *self = YPROF_NEW(reach_scan, 1);
    self->process = process;
    self->heap = process_default_heap(process);
    yprof_names *names = recorder_names(owner);
    YPROF_EACH (heap, &process->heaps) {
        if (!(heap->flags & YPROF_HEAP_RANGES))
            continue;
        YPROF_EACH (each, &heap->blocks) {
            /* A pointer across the end of a root would not be found. */
            const uint64_t end = each->address + each->block.bytes;
            YPROF_PUSH(&self->mappings,
                       {{each->address, end + -end % sizeof(uint64_t)},
                        each->stack ? names_node(names, each->stack).location + 1 : 0});
        }
    }
    return self;
}

void reach_free(reach_scan *self)
{
    if (!self)
        return;
    YPROF_EACH (text, &self->suppressions)
        free(*text);
    YPROF_RELEASE(&self->suppressions);
    YPROF_RELEASE(&self->mappings);
    YPROF_RELEASE(&self->modules);
    holders_release(&self->holders);
    free(self->marks);
    free(self);
}

/* ---- Measuring ---- */

static bool has_own_blocks(const process_heap *heap)
{
    YPROF_EACH (each, &heap->blocks)
        if (!is_inherited(each))
            return true;
    return false;
}

/* Without hooks on mappings, only glibc's heaps can be told from the program's memory, and the
 * break is taken for one of them. glibc maps only large blocks elsewhere. */
static bool check_inferred(const reach_scan *self, const allocator_ranges *allocators,
                           bool has_lost, yprof_error *error)
{
    enum { SMALL_BLOCK = 1024 };
    YPROF_EACH (module, &self->modules)
        if (has_lost && module->data->moves_break)
            return yprof_fail(error, "%s may call sbrk, which was not recorded",
                              basename(module->path));
    YPROF_EACH (each, &self->heap->blocks)
        if (each->block.bytes < SMALL_BLOCK && !ranges_at(&allocators->mapped, each->address))
            return yprof_fail(error, "its allocator's mappings were not recorded");
    return true;
}

static bool mark_blocks(reach_scan *self, const allocator_ranges *allocators, yprof_error *error)
{
    scanned_process target = {self->process, .pointer_guard = glibc_pointer_guard(self->process)};
    block_index_build(&target.index, &self->heap->blocks);
    find_written_pages(&target);
    bool asks_usable_size = false;
    YPROF_EACH (module, &self->modules)
        asks_usable_size |= module->data->asks_usable_size;

    graph pointers;
    graph_build(&pointers, &target, asks_usable_size ? &allocators->mapped : NULL);
    marks marked;
    marks_open(&marked, &pointers, &self->holders);
    roots_mark(&(root_sources){&target, &self->modules, &self->mappings, allocators}, &marked);
    marks_finish(&marked);
    marks_close(&marked);
    self->marks = marked.of;

    graph_release(&pointers);
    block_index_release(&target.index);
    YPROF_RELEASE(&target.written);
    if (target.unreadable)
        return yprof_fail(error, "its memory could not be read");
    return !allocators->is_inferred ||
           check_inferred(self, allocators, marked.reached < target.index.count, error);
}

bool reach_measure(reach_scan *self, yprof_error *error)
{
    if (!has_own_blocks(self->heap))
        return true;
    if (self->heap->blocks.count > MAX_BLOCKS)
        return yprof_fail(error, "it has more than %d live blocks", MAX_BLOCKS);
    self->modules = modules_find(self->process);
    YPROF_EACH (module, &self->modules) {
        char *text = default_suppressions(self->process, module);
        if (text)
            YPROF_PUSH(&self->suppressions, text);
    }
    allocator_ranges allocators = {0};
    const bool measured =
        allocators_find(self->process, &allocators, error) && mark_blocks(self, &allocators, error);
    allocators_release(&allocators);
    return measured;
}

/* ---- Storing ---- */

typedef struct reach_storing {
    reach_scan *scan;
    yprof_names *names;
    reach_writer *writer;
    yprof_interner holder_keys;
    YPROF_ARRAY(uint32_t) holder_numbers; /* by key */
    uint32_t *nearest;                    /* by shared block, its nearest holder once known */
} reach_storing;

static holder *group_of(reach_scan *self, uint32_t number)
{
    return &self->holders.all.items[holders_group(&self->holders, number)];
}

/* The holder that a shared block's chain starts at. No chain from another is shorter. */
static uint32_t nearest_holder(reach_storing *self, uint32_t block)
{
    const block_mark *of = self->scan->marks;
    if (!self->nearest)
        self->nearest = YPROF_NEW(uint32_t, self->scan->heap->blocks.count);
    uint32_t top = block;
    while (!self->nearest[top] && of[top].depth)
        top = of[top].parent;
    const uint32_t found = self->nearest[top] ?: of[top].parent;
    for (; block != top; block = of[block].parent)
        self->nearest[block] = found;
    return found;
}

static holder *root_of(reach_storing *self, uint32_t block)
{
    const uint32_t number = self->scan->marks[block].holder;
    return group_of(self->scan, number == SHARED_HOLDER ? nearest_holder(self, block) : number);
}

/* Holders of one name, such as the threads of a pool, are stored as one. */
static uint32_t stored_holder(reach_storing *self, uint32_t block)
{
    const bool is_shared = self->scan->marks[block].holder == SHARED_HOLDER;
    holder *root = root_of(self, block);
    if (root->stored[is_shared])
        return root->stored[is_shared] - 1;
    char *name = holder_name(root, self->scan->process, self->names);
    const char *path = root->module ? root->module->path : NULL;
    char *key = yprof_format("%d%s\n%s", is_shared, name, path ? path : "");
    const uint32_t id = yprof_intern(&self->holder_keys, key, strlen(key));
    if (id == self->holder_numbers.count)
        YPROF_PUSH(&self->holder_numbers,
                   reach_writer_add_holder(self->writer, is_shared ? HOLDER_SHARED : root->kind,
                                           name, path));
    free(key);
    free(name);
    root->stored[is_shared] = self->holder_numbers.items[id] + 1;
    return self->holder_numbers.items[id];
}

static void store_blocks(reach_storing *self)
{
    const sorted_blocks *blocks = &self->scan->heap->blocks;
    for (size_t i = 0; i < blocks->count; i++) {
        const block_mark *mark = &self->scan->marks[i];
        const sorted_block *block = &blocks->items[i];
        if (is_inherited(block))
            continue;
        if (mark->state == REACHED)
            reach_writer_add_block(self->writer, block, i, REACH_REACHABLE,
                                   stored_holder(self, (uint32_t)i));
        else
            reach_writer_add_block(self->writer, block, i,
                                   mark->state == LOST ? REACH_LOST : REACH_INDIRECT,
                                   blocks->items[mark->parent].stack);
    }
}

static size_t chain_length(const reach_scan *self, size_t block, size_t limit)
{
    size_t count = 1;
    for (; self->marks[block].depth && count < limit; block = self->marks[block].parent)
        count++;
    return count;
}

/* Far down a list, a block of the same holder and stack near its head serves better. */
static size_t nearer_block(reach_storing *self, size_t block)
{
    enum { LONG_CHAIN = 64 };
    if (chain_length(self->scan, block, LONG_CHAIN) < LONG_CHAIN)
        return block;
    const sorted_blocks *blocks = &self->scan->heap->blocks;
    const block_mark *of = self->scan->marks;
    const uint32_t wanted = stored_holder(self, (uint32_t)block);
    for (uint32_t i = 0; i < blocks->count; i++)
        if (of[i].depth < of[block].depth && of[i].state == REACHED &&
            blocks->items[i].stack == blocks->items[block].stack &&
            !is_inherited(&blocks->items[i]) && stored_holder(self, i) == wanted)
            block = i;
    return block;
}

static void store_chain(reach_storing *self, size_t target, size_t block)
{
    reach_scan *scan = self->scan;
    const size_t count = chain_length(scan, block, SIZE_MAX);
    chain_link *links = YPROF_NEW(chain_link, count);
    for (size_t i = count; i--; block = scan->marks[block].parent) {
        const sorted_block *each = &scan->heap->blocks.items[block];
        links[i] =
            (chain_link){scan->marks[block].offset, each->address, each->block.bytes, each->stack};
    }
    /* The first block's parent is a holder. */
    const holder *root = group_of(scan, (uint32_t)block);
    links[0].offset += scan->holders.all.items[block].range.start - root->range.start;
    reach_writer_add_chain(self->writer, target, links, count);
    free(links);
}

void reach_store(reach_scan *self, recorder *owner)
{
    const stopped_process *process = self->process;
    const reach_snapshot snapshot = {process->index, process->time, process->thread,
                                     process->exiting};
    reach_storing storing = {self, recorder_names(owner),
                             reach_writer_open(self->heap->heap, &snapshot)};
    if (self->marks) {
        store_blocks(&storing);
        size_t count = 0;
        const size_t *targets = reach_writer_targets(storing.writer, &count);
        for (size_t i = 0; i < count; i++)
            store_chain(&storing, i, nearer_block(&storing, targets[i]));
    }
    YPROF_EACH (text, &self->suppressions)
        reach_writer_add_suppressions(storing.writer, *text);
    reach_writer_close(storing.writer);
    yprof_interner_release(&storing.holder_keys);
    YPROF_RELEASE(&storing.holder_numbers);
    free(storing.nearest);
}
