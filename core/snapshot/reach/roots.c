#include "snapshot/reach/roots.h"

#include "snapshot/reach/glibc.h"
#include "snapshot/reach/kernel_values.h"
#include "snapshot/reach/range_sets.h"

enum { MAX_OWN_STACK = 65536 };

typedef struct root {
    memory_range range;
    root_rank rank;
    uint64_t base;               /* from which offsets count */
    uint32_t holder;             /* unless it has a module */
    const loaded_module *module; /* whose variables lie here */
} root;

typedef struct thread_stack {
    memory_range dead, live;
    uint32_t holder;
} thread_stack;

/* Memory is claimed in layers, and an earlier layer keeps what it has. */
typedef struct root_finder {
    root_sources from;
    const stopped_process *process;
    marks *marks;
    holders *holders;
    scanner *scanner;
    memory_ranges claimed; /* by the earlier layers */
    memory_ranges layer;
    YPROF_ARRAY(root) roots;
    YPROF_ARRAY(thread_stack) stacks; /* by thread */
} root_finder;

/* ---- Claiming ---- */

static void exclude(root_finder *self, memory_range range)
{
    if (range.start < range.end)
        YPROF_PUSH(&self->layer, range);
}

static void exclude_all(root_finder *self, const memory_ranges *ranges)
{
    YPROF_EXTEND(&self->layer, ranges->items, ranges->count);
}

/* Whoever else claims it. */
static void add(root_finder *self, root added)
{
    added.base = added.base ? added.base : added.range.start;
    if (added.range.start < added.range.end)
        YPROF_PUSH(&self->roots, added);
}

static void claim(root_finder *self, root wanted)
{
    const memory_range whole = wanted.range;
    const memory_ranges *claimed = &self->claimed;
    wanted.base = wanted.base ? wanted.base : whole.start;
    for (size_t i = ranges_from(claimed, whole.start);
         i < claimed->count && claimed->items[i].start < whole.end; i++) {
        wanted.range.end = claimed->items[i].start;
        add(self, wanted);
        wanted.range.start = claimed->items[i].end;
    }
    wanted.range.end = whole.end;
    add(self, wanted);
    exclude(self, whole);
}

static void end_layer(root_finder *self)
{
    YPROF_EXTEND(&self->claimed, self->layer.items, self->layer.count);
    memory_ranges_merge(&self->claimed);
    self->layer.count = 0;
}

static uint32_t holder_called(root_finder *self, const char *text)
{
    return holders_keyed(self->holders, (uintptr_t)text, (holder){HOLDER_MAPPING, .text = text});
}

/* ---- The roots that have names ---- */

static memory_range segment_range(const loaded_module *module, const variable *segment)
{
    return (memory_range){segment->start + module->bias, segment->end + module->bias};
}

static void exclude_bookkeeping(root_finder *self)
{
    exclude_all(self, &self->process->own);
    YPROF_EACH (module, self->from.modules)
        if (module_is(module, "libc.so"))
            YPROF_EACH (segment, &module->data->segments)
                exclude(self, glibc_main_arena(self->process, &self->from.target->index,
                                               segment_range(module, segment)));
}

static memory_range first_stack(const stopped_process *process)
{
    for (size_t i = process->mappings.count; i--;)
        if (strcmp(process->mappings.items[i].name, "[stack]") == 0)
            return (memory_range){process->mappings.items[i].start, process->mappings.items[i].end};
    return (memory_range){0};
}

/* On a coroutine's or a handler's stack, it is not known how much of the thread's own is live.
 * That other stack is a root as part of the block, variable or mapping that it lies in. */
static void find_thread(root_finder *self, const process_thread *thread)
{
    const thread_memory memory = glibc_thread_memory(self->process, thread->thread_pointer);
    thread_stack stack = {.live = memory.stack};
    if (!stack.live.end && thread->tid == self->process->pid)
        stack.live = first_stack(self->process);
    if (range_has(stack.live, thread->stack_pointer)) {
        stack.dead = (memory_range){stack.live.start, thread->stack_pointer};
        stack.live.start = thread->stack_pointer;
    }
    stack.holder = holders_add(self->holders, (holder){HOLDER_STACK, .thread = thread});
    YPROF_PUSH(&self->stacks, stack);

    const thread_tls tls = glibc_thread_tls(self->process, &memory);
    const uint32_t tls_holder = holders_add(self->holders, (holder){HOLDER_TLS, .thread = thread});
    claim(self, (root){tls.fixed, RANK_DATA, .holder = tls_holder});
    claim(self, (root){tls.table, RANK_DATA, .holder = tls_holder});
    YPROF_EACH (contents, &thread->moving)
        add(self, (root){*contents, RANK_STACK, .holder = stack.holder});
    /* A handler's frame on a stack of yprof's has the registers that it interrupted. */
    const memory_range *own = ranges_at(&self->process->own, thread->stack_pointer);
    if (own)
        add(self, (root){{thread->stack_pointer,
                          YPROF_MIN(own->end, thread->stack_pointer + MAX_OWN_STACK)},
                         RANK_STACK,
                         .holder = stack.holder});
}

/* An allocator's caches still point at blocks that it has since given out. */
static bool is_allocator(const loaded_module *module)
{
    return module_is(module, "libjemalloc") || module_is(module, "libtcmalloc") ||
           module_is(module, "libmimalloc");
}

static void find_named_roots(root_finder *self)
{
    exclude_bookkeeping(self);
    end_layer(self);
    YPROF_EACH (thread, &self->process->threads)
        find_thread(self, thread);
    end_layer(self);
    YPROF_EACH (stack, &self->stacks) {
        claim(self, (root){stack->live, RANK_STACK, .holder = stack->holder});
        exclude(self, stack->dead);
    }
    end_layer(self);
    YPROF_EACH (module, self->from.modules)
        YPROF_EACH (segment, &module->data->segments)
            claim(self, (root){segment_range(module, segment),
                               is_allocator(module) ? RANK_OTHER : RANK_DATA, .module = module});
    /* No address has the top bits set, so these keys differ from the others. */
    YPROF_EACH (mapping, self->from.mappings) {
        const holder maker = {HOLDER_MAPPING, .location = mapping->location, .text = "mappings"};
        claim(self,
              (root){mapping->range, RANK_DATA,
                     .holder = holders_keyed(self->holders, ~(uint64_t)mapping->location, maker)});
    }
    end_layer(self);
}

/* ---- The other roots ---- */

/* Above the first frame lie the arguments and the environment, which outlive the first thread. */
static void exclude_ended_first_stack(root_finder *self)
{
    YPROF_EACH (thread, &self->process->threads)
        if (thread->tid == self->process->pid)
            return;
    const memory_range stack = first_stack(self->process);
    const uint64_t first_frame = process_stack_start(self->process);
    if (range_has(stack, first_frame))
        exclude(self, (memory_range){stack.start, first_frame});
}

static void find_other_roots(root_finder *self)
{
    YPROF_EACH (stack, &self->stacks)
        if (stack->dead.end && glibc_runs_on_inner_stack(self->process, stack->live))
            add(self, (root){stack->dead, RANK_OTHER, .holder = stack->holder});
    YPROF_EACH (block, &self->from.allocators->own_blocks)
        add(self,
            (root){*block, RANK_OTHER, .holder = holder_called(self, "blocks made for yprof")});

    thread_memories ended = glibc_ended_threads(self->process);
    YPROF_EACH (thread, &ended) {
        const char *name = thread->is_cached ? "cached thread stacks" : "ended threads";
        add(self, (root){thread->descriptor, RANK_OTHER, .holder = holder_called(self, name)});
        exclude(self, thread->stack);
    }
    YPROF_RELEASE(&ended);
    exclude_ended_first_stack(self);
    exclude_all(self, &self->from.allocators->mapped);
    end_layer(self);

    YPROF_EACH (mapping, &self->process->mappings) {
        const char *name = mapping->inode ? mapping->name : "other memory";
        claim(self, (root){{mapping->start, mapping->end},
                           RANK_OTHER,
                           .holder = holder_called(self, name)});
    }
}

/* ---- Marking ---- */

static void mark_pointers(void *context, const found_pointer *pointers, size_t count)
{
    root_finder *self = context;
    for (const found_pointer *each = pointers; each < pointers + count; each++) {
        const root *source = &self->roots.items[each->source];
        uint32_t number = source->holder;
        uint64_t base = source->base;
        if (source->module) {
            number = holders_global_at(self->holders, source->module, each->at);
            base = self->holders->all.items[number].range.start;
        }
        marks_add_root(self->marks, number,
                       (edge){each->block, each->doubtful, clamped_offset(each->at - base)});
    }
}

/* Blocks may lie inside a root, as where an allocator has a static arena. */
static void scan_between_blocks(root_finder *self, const root *each)
{
    const block_index *index = &self->from.target->index;
    const uint32_t source = (uint32_t)(each - self->roots.items);
    uint64_t start = each->range.start;
    for (uint32_t i = block_index_from(index, start);
         i < index->count && index->blocks[i].address < each->range.end; i++) {
        const sorted_block *block = &index->blocks[i];
        scanner_add(self->scanner, source, (memory_range){start, block->address}, UINT64_MAX);
        start = block->address + block->block.bytes;
    }
    scanner_add(self->scanner, source, (memory_range){start, each->range.end}, UINT64_MAX);
}

static void mark_rank(root_finder *self, root_rank rank)
{
    self->marks->rank = rank;
    scanner_begin(self->scanner, mark_pointers, self);
    YPROF_EACH (each, &self->roots)
        if (each->rank == rank)
            scan_between_blocks(self, each);
    scanner_finish(self->scanner);
    marks_spread(self->marks);
}

static void mark_value(root_finder *self, uint32_t holder_number, uint64_t value)
{
    const block_index *index = &self->from.target->index;
    const uint32_t block = block_index_find(index, value & index->address_mask);
    if (block != NO_BLOCK)
        marks_add_root(self->marks, holder_number, (edge){block, value > index->address_mask});
}

/* The stack pointer and the thread pointer may be all that points to a stack from malloc. */
static void mark_registers(root_finder *self)
{
    for (size_t i = 0; i < self->stacks.count; i++) {
        const process_thread *thread = &self->process->threads.items[i];
        const uint32_t number = self->stacks.items[i].holder;
        mark_value(self, number, thread->stack_pointer);
        mark_value(self, number, thread->thread_pointer);
        YPROF_EACH (value, &thread->registers)
            mark_value(self, number, *value);
    }
    marks_spread(self->marks);
}

/* Releases them. */
static void mark_kernel_values(root_finder *self, const char *name, kernel_values values)
{
    YPROF_EACH (value, &values)
        mark_value(self, holder_called(self, name), *value);
    marks_spread(self->marks);
    YPROF_RELEASE(&values);
}

static bool has_unreached(const root_finder *self)
{
    return self->marks->reached < self->from.target->index.count;
}

void roots_mark(const root_sources *sources, marks *marked)
{
    root_finder self = {*sources, sources->target->process, marked, marked->holders,
                        marked->graph->scanner};
    find_named_roots(&self);
    mark_rank(&self, RANK_DATA);
    mark_rank(&self, RANK_STACK);
    mark_registers(&self);
    if (has_unreached(&self)) {
        find_other_roots(&self);
        mark_rank(&self, RANK_OTHER);
    }
    if (has_unreached(&self))
        mark_kernel_values(&self, "epoll", epoll_values(self.process));
    if (has_unreached(&self))
        mark_kernel_values(&self, "timers", timer_values(self.process));
    YPROF_RELEASE(&self.claimed);
    YPROF_RELEASE(&self.layer);
    YPROF_RELEASE(&self.roots);
    YPROF_RELEASE(&self.stacks);
}
