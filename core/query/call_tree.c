#include "query/call_tree.h"

#include <malloc.h>

#include "base/priority_queue.h"

/* The frames of a branch lie far apart in the arrays by stack. */
enum { PREFETCH_DISTANCE = 16 };
enum { MANY_STACKS = 1 << 20 };

static const location *location_of(const call_tree *self, uint32_t stack)
{
    yprof_names *names = self->data->names;
    return &names->locations.items[names->nodes.items[stack].location];
}

/* As names_symbols, which names what has no name yet, but quick for what has one. */
static inline const symbol *symbol_at(const call_tree *self, uint32_t stack, uint32_t depth)
{
    yprof_names *names = self->data->names;
    const location *at = location_of(self, stack);
    size_t count = 0;
    if (at->symbol_count && names->symbols.items[at->first_symbol + depth].function)
        return &names->symbols.items[at->first_symbol + depth];
    return &names_symbols(names, names->nodes.items[stack].location, &count)[depth];
}

static uint32_t line_key(call_tree *self, uint32_t name, const symbol *frame)
{
    const symbol line = {name, frame->file, frame->line};
    const size_t index = (size_t)(frame - self->data->names->symbols.items);
    if (index >= self->line_keys.count)
        YPROF_RESIZE(&self->line_keys, self->data->names->symbols.count);
    uint32_t *known = &self->line_keys.items[index];
    if (!*known || ((const symbol *)self->lines.entries.items[*known - 1].bytes)->function != name)
        *known = yprof_intern(&self->lines, &line, sizeof line) + 1;
    return *known;
}

/* Adds it to the child of `parent` that has this name. */
__attribute__((always_inline)) static inline void add_named(call_tree *self, uint32_t parent,
                                                            uint32_t name, tree_frame next)
{
    uint32_t key = name;
    if (self->shape.by_line)
        key = next.stack ? line_key(self, name, symbol_at(self, next.stack, next.depth)) : 0;
    if (key >= self->by_key.count)
        YPROF_RESIZE(&self->by_key, (size_t)key + 1);
    uint32_t *known = &self->by_key.items[key];
    if (*known < self->branches.items[parent].first_child) {
        *known = (uint32_t)self->branches.count;
        YPROF_PUSH(&self->branches, {parent, name, .heaviest = next});
    }
    branch *child = &self->branches.items[*known];
    const weight is = weight_of(self->weights, next.origin);
    weight_add(&child->total, is);
    if (weight_magnitude(is) > child->heaviest_weight) {
        child->heaviest = next;
        child->heaviest_weight = weight_magnitude(is);
    }
    YPROF_PUSH(&child->frames, next);
}

__attribute__((always_inline)) static inline void add_frame(call_tree *self, uint32_t parent,
                                                            tree_frame next)
{
    add_named(self, parent, symbol_at(self, next.stack, next.depth)->function, next);
}

static void add_callees(call_tree *self, uint32_t parent, uint32_t stack)
{
    const stack_weights *weights = self->weights;
    for (uint32_t callee = weights->first_callee[stack]; callee;
         callee = weights->next_callee[callee]) {
        const uint32_t count = location_of(self, callee)->symbol_count;
        add_frame(self, parent, (tree_frame){callee, count ? count - 1 : 0, callee});
    }
}

static void set_place(call_tree *self, uint32_t stack, uint32_t branch_index, bool goes_on)
{
    if (self->places)
        self->places[stack] = (tree_place)(2 * self->branches.items[branch_index].rank + goes_on);
}

static void step_inward(call_tree *self, uint32_t parent, tree_frame at)
{
    set_place(self, at.stack, parent, at.depth > 0);
    if (at.depth > 0)
        add_frame(self, parent, (tree_frame){at.stack, at.depth - 1, at.origin});
    else if (at.stack)
        add_callees(self, parent, at.stack);
}

static void step_outward(call_tree *self, uint32_t parent, tree_frame at)
{
    const uint32_t caller = at.stack ? self->data->names->nodes.items[at.stack].parent : 0;
    if (at.stack && at.depth + 1 < location_of(self, at.stack)->symbol_count)
        add_frame(self, parent, (tree_frame){at.stack, at.depth + 1, at.origin});
    else if (caller)
        add_frame(self, parent, (tree_frame){caller, 0, at.origin});
    else
        set_place(self, at.origin, parent, false);
}

static bool heavier(const call_tree *self, const uint32_t *a, const uint32_t *b)
{
    const int64_t left = weight_magnitude(self->branches.items[*a].total);
    const int64_t right = weight_magnitude(self->branches.items[*b].total);
    return left != right ? left > right : *a < *b;
}

/* The branches added since its `first_child` was set are its children. */
static void queue_children(call_tree *self, uint32_t index)
{
    branch *parent = &self->branches.items[index];
    parent->hidden_children = parent->child_count =
        (uint32_t)self->branches.count - parent->first_child;
    for (uint32_t child = parent->first_child; child < self->branches.count; child++)
        QUEUE_PUSH(&self->candidates, heavier, self, child);
}

static void show_branch(call_tree *self, uint32_t index)
{
    branch *shown = &self->branches.items[index];
    tree_frame *frames = shown->frames.items;
    const size_t count = shown->frames.count;
    memset(&shown->frames, 0, sizeof shown->frames);
    shown->rank = ++self->shown;
    shown->first_child = (uint32_t)self->branches.count;
    self->branches.items[shown->parent].hidden_children--;
    const yprof_node *nodes = self->data->names->nodes.items;
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * (size_t)PREFETCH_DISTANCE < count) {
            __builtin_prefetch(&nodes[frames[i + 2 * (size_t)PREFETCH_DISTANCE].stack]);
            __builtin_prefetch(&nodes[nodes[frames[i + PREFETCH_DISTANCE].stack].parent]);
            __builtin_prefetch(&self->weights->values[frames[i + PREFETCH_DISTANCE].origin]);
        }
        if (self->shape.inverted)
            step_outward(self, index, frames[i]);
        else
            step_inward(self, index, frames[i]);
    }
    free(frames);
    queue_children(self, index);
}

static void add_site(call_tree *self, uint32_t stack)
{
    const bool running = self->shape.running;
    const uint32_t at = running ? stack : stack_at_site(self->data, stack);
    const site *found = running ? stack_running(self->data, stack) : stack_site(self->data, stack);
    add_named(self, 0, (uint32_t)found->name, (tree_frame){at, found->depth, stack});
}

static void add_roots(call_tree *self)
{
    sites_prepare(self->data);
    YPROF_PUSH(&self->branches, {.first_child = 1});
    const size_t stacks = self->shape.inverted ? self->weights->count : 1;
    for (uint32_t stack = 0; stack < stacks; stack++)
        if (weight_magnitude(weight_of(self->weights, stack)) > 0)
            add_site(self, stack);
    if (!self->shape.inverted) {
        stack_weights_sum(self->weights, self->data->names);
        add_callees(self, 0, 0);
    }
    queue_children(self, 0);
}

static void show_extra_roots(call_tree *self)
{
    YPROF_ARRAY(uint32_t) roots = {0};
    while (self->candidates.count > 0 && roots.count < self->shape.extra_roots)
        YPROF_PUSH(&roots, QUEUE_POP(&self->candidates, heavier, self));
    YPROF_EACH (root, &roots)
        show_branch(self, *root);
    YPROF_RELEASE(&roots);
}

/* Each branch takes a row, and so do the hidden children of a branch, together. */
static bool show_heaviest(call_tree *self, yprof_error *error)
{
    size_t rows = self->candidates.count > 0;
    while (self->candidates.count > 0) {
        const uint32_t next = QUEUE_POP(&self->candidates, heavier, self);
        rows += self->branches.items[self->branches.items[next].parent].hidden_children > 1;
        if (rows + 1 > self->shape.max_rows)
            break;
        show_branch(self, next);
        rows += self->branches.items[next].child_count > 0;
        if (!query_check_interrupt(error))
            return false;
    }
    return true;
}

static void place_hidden_stacks(call_tree *self)
{
    YPROF_EACH (each, &self->branches)
        YPROF_EACH (frame, &each->frames)
            set_place(self, frame->origin, each->parent, true);
    for (size_t stack = 1; !self->shape.inverted && stack < self->weights->count; stack++) {
        const uint32_t parent = self->data->names->nodes.items[stack].parent;
        if (!self->places[stack])
            self->places[stack] = (tree_place)((parent ? self->places[parent] : 0) | 1);
    }
}

bool call_tree_grow(call_tree *self, stack_weights *weights, yprof_error *error)
{
    self->weights = weights;
    add_roots(self);
    show_extra_roots(self);
    const bool ok = show_heaviest(self, error);
    if (self->places)
        place_hidden_stacks(self);
    YPROF_EACH (each, &self->branches)
        YPROF_RELEASE(&each->frames);
    /* The next tree's large arrays would not reuse the many small ones of this. */
    if (weights->count > MANY_STACKS)
        malloc_trim(0);
    return ok;
}

void call_tree_describe(const call_tree *self, const branch *shown, yprof_cell *row)
{
    yprof_names *names = self->data->names;
    site frame = {.file = YPROF_NIL, .line = YPROF_NIL, .module = YPROF_NIL};
    if (shown->heaviest.stack)
        frame = describe_frame(names, names->nodes.items[shown->heaviest.stack].location,
                               shown->heaviest.depth);
    row[TREE_FUNCTION] = shown->function;
    row[TREE_FILE] = frame.file;
    row[TREE_LINE] = frame.line;
    row[TREE_MODULE] = frame.module;
}

void call_tree_columns(yprof_unit unit, yprof_column columns[TREE_OLD + 1])
{
    const yprof_column all[TREE_OLD + 1] = {
        {"parent"},
        {"function", YPROF_STRING},
        {"file", YPROF_STRING},
        {"line"},
        {"module", YPROF_STRING},
        {"value", YPROF_INT, unit},
        {"self", YPROF_INT, unit, YPROF_AMOUNT},
        {"old", YPROF_INT, unit},
    };
    memcpy(columns, all, sizeof all);
}

void call_tree_release(call_tree *self)
{
    YPROF_RELEASE(&self->branches);
    YPROF_RELEASE(&self->candidates);
    YPROF_RELEASE(&self->by_key);
    YPROF_RELEASE(&self->line_keys);
    yprof_interner_release(&self->lines);
}
