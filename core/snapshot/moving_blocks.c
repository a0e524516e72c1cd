/* A thread that stops inside realloc may have copied a block to an address that no record has
 * named yet. But it must return that address, so it has it in a register or on top of its stack. */
#include "snapshot/view.h"

enum {
    STACK_WORDS = 2048,
    CHUNK_HEADER = 16, /* the allocator may hold only the address of the block's header */
};

static int compare_to_block(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const sorted_block *each = item;
    return address < each->address ? -1 : address - each->address >= each->block.bytes;
}

static const sorted_block *block_at(const process_heap *heap, uint64_t address)
{
    return heap && heap->blocks.count ? bsearch(&address, heap->blocks.items, heap->blocks.count,
                                                sizeof(sorted_block), compare_to_block)
                                      : NULL;
}

/* 0 if the block is not known. */
static uint64_t size_of_block(const stopped_process *self, uint64_t address)
{
    YPROF_EACH (each, &self->moving_blocks)
        if (each->address == address)
            return each->block.bytes;
    YPROF_EACH (heap, &self->heaps) {
        const sorted_block *found = block_at(heap, address);
        if (found)
            return found->block.bytes;
    }
    return 0;
}

static void add_candidate(const stopped_process *self, process_thread *thread, uint64_t address,
                          uint64_t bytes)
{
    const process_mapping *mapping = process_mapping_at(self, address);
    const process_heap *heap = process_default_heap(self);
    if (!mapping || !mapping->writable || mapping->inode || address % sizeof address ||
        strcmp(mapping->name, "[stack]") == 0 ||
        (block_at(heap, address) && block_at(heap, address + CHUNK_HEADER)))
        return;
    YPROF_PUSH(&thread->moving, {address, YPROF_MIN(address + CHUNK_HEADER + bytes, mapping->end)});
}

static void find_for_thread(const stopped_process *self, process_thread *thread, uint64_t offset)
{
    uint64_t old = 0;
    process_read(self, thread->thread_pointer + offset, &old, sizeof old);
    const uint64_t bytes = old ? size_of_block(self, old) : 0;
    if (!bytes)
        return;
    YPROF_PUSH(&thread->registers, old);
    YPROF_EACH (value, &thread->registers)
        add_candidate(self, thread, *value, bytes);
    uint64_t words[STACK_WORDS];
    process_read(self, thread->stack_pointer & -sizeof *words, words, sizeof words);
    for (size_t i = 0; i < STACK_WORDS; i++)
        add_candidate(self, thread, words[i], bytes);
    memory_ranges_merge(&thread->moving);
}

void process_find_moving(stopped_process *self, uint64_t offset)
{
    YPROF_EACH (thread, &self->threads)
        find_for_thread(self, thread, offset);
}
