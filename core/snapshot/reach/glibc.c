#include "snapshot/reach/glibc.h"

#include "snapshot/reach/range_sets.h"

enum { WORD = sizeof(uint64_t) };

typedef YPROF_ARRAY(uint64_t) word_list;

/* 0 if it cannot be read. */
static uint64_t read_word(const stopped_process *process, uint64_t address)
{
    uint64_t word = 0;
    process_read(process, address, &word, sizeof word);
    return word;
}

static word_list read_words(const stopped_process *process, uint64_t address, size_t count)
{
    word_list words = {0};
    YPROF_RESIZE(&words, count);
    if (count)
        process_read(process, address, words.items, count * WORD);
    return words;
}

/* ---- Threads ---- */

/* In words of `struct pthread`, whose start compilers rely on. Its size grows a little with the
 * versions. */
enum { TCB = 0, DTV = 1, SELF = 2, POINTER_GUARD = 6, LIST = 88, DESCRIPTOR_WORDS = 320 };
enum { MIN_STACK = 8192, MAX_ABOVE_DESCRIPTOR = 65536, MAX_TLS_MODULES = 4096 };

uint64_t glibc_pointer_guard(const stopped_process *process)
{
    YPROF_EACH (thread, &process->threads)
        if (thread->thread_pointer)
            return read_word(process, thread->thread_pointer + (uint64_t)POINTER_GUARD * WORD);
    return 0;
}

/* The descriptor lies at the top of the stack, and has its address and size side by side. */
static memory_range stack_in(const word_list *descriptor, uint64_t address)
{
    for (size_t i = descriptor->count - 1; i > LIST; i--) {
        const uint64_t start = descriptor->items[i - 1], size = descriptor->items[i];
        if (start && start < address && size >= MIN_STACK && size > address - start + i * WORD &&
            size - (address - start) < MAX_ABOVE_DESCRIPTOR)
            return (memory_range){start, start + size};
    }
    return (memory_range){0};
}

thread_memory glibc_thread_memory(const stopped_process *process, uint64_t thread_pointer)
{
    const process_mapping *mapping = process_mapping_at(process, thread_pointer);
    const size_t count =
        mapping ? YPROF_MIN((mapping->end - thread_pointer) / WORD, DESCRIPTOR_WORDS) : 0;
    word_list words = read_words(process, thread_pointer, count);
    thread_memory found = {0};
    if (count > LIST && words.items[TCB] == thread_pointer && words.items[SELF] == thread_pointer) {
        found.descriptor = (memory_range){thread_pointer, thread_pointer + count * WORD};
        found.stack = stack_in(&words, thread_pointer);
        if (found.stack.end)
            found.descriptor.end = YPROF_MIN(found.descriptor.end, found.stack.end);
    }
    YPROF_RELEASE(&words);
    return found;
}

/* The table has its length before it, and two words for each module: where its TLS lies, and what
 * to free unless that is static. */
thread_tls glibc_thread_tls(const stopped_process *process, const thread_memory *thread)
{
    enum { ENTRY = 2 * WORD };
    thread_tls found = {thread->descriptor};
    const process_mapping *mapping = process_mapping_at(process, thread->descriptor.start);
    if (!mapping)
        return found;
    const uint64_t table = read_word(process, thread->descriptor.start + (uint64_t)DTV * WORD);
    const uint64_t length = read_word(process, table - ENTRY);
    if (length > MAX_TLS_MODULES)
        return found;
    found.table = (memory_range){table + ENTRY, table + ENTRY + length * ENTRY};
    const uint64_t lowest = thread->stack.start ? thread->stack.start : mapping->start;
    word_list entries = read_words(process, found.table.start, 2 * length);
    for (size_t i = 0; i < entries.count; i += 2)
        if (!entries.items[i + 1] &&
            range_has((memory_range){lowest, found.fixed.start}, entries.items[i]))
            found.fixed.start = entries.items[i];
    YPROF_RELEASE(&entries);
    return found;
}

typedef struct list_walk {
    const stopped_process *process;
    yprof_map seen; /* thread pointers */
    yprof_map living;
    thread_memories ended;
    bool in_cache;
} list_walk;

/* Follows a ring of descriptors, and returns where they end: at the list's head. */
static uint64_t walk_list(list_walk *self, uint64_t node)
{
    for (;; node = read_word(self->process, node)) {
        const uint64_t pointer = node - (uint64_t)LIST * WORD;
        if (yprof_map_get(&self->seen, pointer))
            return 0;
        thread_memory thread = glibc_thread_memory(self->process, pointer);
        thread.is_cached = self->in_cache;
        if (!thread.descriptor.end)
            return node;
        *yprof_map_slot(&self->seen, pointer) = true;
        if (!yprof_map_get(&self->living, pointer))
            YPROF_PUSH(&self->ended, thread);
    }
}

static bool is_list_head(const stopped_process *process, uint64_t address)
{
    const uint64_t next = read_word(process, address);
    return next && read_word(process, next + WORD) == address;
}

/* The heads of the loader's three lists follow each other, and any thread is in one of the first
 * two. The last has the stacks that are kept for reuse. */
thread_memories glibc_ended_threads(const stopped_process *process)
{
    enum { HEAD = 2 * WORD, LISTS = 3 };
    list_walk self = {process};
    YPROF_EACH (thread, &process->threads)
        *yprof_map_slot(&self.living, thread->thread_pointer) = true;
    uint64_t head = 0;
    for (size_t i = 0; i < process->threads.count && !head; i++)
        if (glibc_thread_memory(process, process->threads.items[i].thread_pointer).descriptor.end)
            head =
                walk_list(&self, process->threads.items[i].thread_pointer + (uint64_t)LIST * WORD);
    if (head) {
        yprof_map_release(&self.seen);
        self.ended.count = 0;
        const uint64_t last_if_first = head + (uint64_t)(LISTS - 1) * HEAD;
        const uint64_t cache = is_list_head(process, last_if_first) ? last_if_first : head + HEAD;
        for (uint64_t each = cache - (uint64_t)(LISTS - 1) * HEAD; each <= cache; each += HEAD) {
            self.in_cache = each == cache;
            walk_list(&self, read_word(process, each));
        }
    }
    yprof_map_release(&self.seen);
    yprof_map_release(&self.living);
    return self.ended;
}

/* makecontext lets its function return to code that begins by loading the stack pointer. */
static bool is_context_end(const stopped_process *process, uint64_t address)
{
    static const uint8_t landing_pad[] = {0xf3, 0x0f, 0x1e, 0xfa};
    static const uint8_t move_rbx_to_rsp[] = {0x48, 0x89, 0xdc};
    const process_mapping *mapping = process_mapping_at(process, address);
    uint8_t code[sizeof landing_pad + sizeof move_rbx_to_rsp];
    if (!mapping || !mapping->executable || !strstr(mapping->name, "/libc.so") ||
        !process_read(process, address, code, sizeof code))
        return false;
    const size_t skipped = memcmp(code, landing_pad, sizeof landing_pad) ? 0 : sizeof landing_pad;
    return memcmp(code + skipped, move_rbx_to_rsp, sizeof move_rbx_to_rsp) == 0;
}

/* A signal's frame has the alternate stack as a stack_t: its address, flags and size. */
bool glibc_runs_on_inner_stack(const stopped_process *process, memory_range live)
{
    enum { MAX_INNER_STACK = 8 << 20, MAX_FLAGS = 3 };
    const uint64_t start = (live.start + WORD - 1) / WORD * WORD;
    word_list stack = read_words(
        process, start, start < live.end ? YPROF_MIN(live.end - start, MAX_INNER_STACK) / WORD : 0);
    bool found = false;
    for (size_t i = 0; i + 2 < stack.count && !found; i++) {
        const uint64_t *words = &stack.items[i];
        found = (words[0] < start && (words[1] & INT32_MAX) <= MAX_FLAGS &&
                 words[2] <= MAX_INNER_STACK &&
                 range_has((memory_range){start + i * WORD, live.end}, words[0] + words[2])) ||
                is_context_end(process, words[0]);
    }
    YPROF_RELEASE(&stack);
    return found;
}

/* ---- The allocator ---- */

/* An empty bin is two words that point two words before it, and the last bin is always empty.
 * Before the bins lie the top chunk, the last remainder and, in most versions, the fast bins. */
memory_range glibc_main_arena(const stopped_process *process, const block_index *index,
                              memory_range data)
{
    enum { WORDS_BEFORE_LAST_BIN = 2 + 252, FAST_BINS = 10, CHUNK_ALIGNMENT = 16 };
    const process_mapping *initialised = process_mapping_at(process, data.start);
    word_list words =
        read_words(process, data.start,
                   initialised ? (YPROF_MIN(data.end, initialised->end) - data.start) / WORD : 0);
    memory_range found = {0};
    for (size_t end = words.count; end >= FAST_BINS + WORDS_BEFORE_LAST_BIN + 2; end--) {
        const uint64_t empty = data.start + (end - 4) * WORD;
        if (words.items[end - 1] != empty || words.items[end - 2] != empty)
            continue;
        size_t first = end - 2 - WORDS_BEFORE_LAST_BIN;
        for (int bins = 0; bins < FAST_BINS; bins++, first--) {
            const uint64_t chunk = words.items[first - 1];
            const uint32_t block = block_index_find(index, chunk);
            if (block != NO_BLOCK &&
                (chunk % CHUNK_ALIGNMENT || index->blocks[block].address == chunk))
                break;
        }
        found = (memory_range){data.start + first * WORD, data.start + end * WORD};
        break;
    }
    YPROF_RELEASE(&words);
    return found;
}

void glibc_add_heaps(const stopped_process *process, memory_ranges *heaps)
{
    enum { MAX_HEAP = 64 << 20, MAX_HEADER = 128 };
    YPROF_EACH (mapping, &process->mappings) {
        if (strcmp(mapping->name, "[heap]") == 0)
            YPROF_PUSH(heaps, {mapping->start, mapping->end});
        if (mapping->inode || !mapping->writable)
            continue;
        for (uint64_t start = (mapping->start + MAX_HEAP - 1) / MAX_HEAP * MAX_HEAP;
             start < mapping->end; start += MAX_HEAP) {
            const size_t run = process_pages_from(process, start);
            struct {
                uint64_t arena, previous, size, accessible;
            } heap = {0};
            if (run < process->pages.count && process->pages.items[run].start <= start &&
                process_read(process, start, &heap, sizeof heap) && heap.arena >= MAX_HEAP &&
                heap.arena % MAX_HEAP < MAX_HEADER && heap.previous % MAX_HEAP == 0 && heap.size &&
                heap.size <= heap.accessible && heap.accessible <= MAX_HEAP &&
                heap.accessible % process->page_size == 0)
                YPROF_PUSH(heaps, {start, start + heap.accessible});
        }
    }
}
