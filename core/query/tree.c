/* `tree`: a call tree of functions, grown from its heaviest branch until it has enough nodes. The
 * whole tree, which may have millions, is never built. */
#include "base/priority_queue.h"
#include "query/verbs.h"

enum { PARENT, FUNCTION, SOURCE_FILE, LINE, MODULE, VALUE, SELF, OLD };

typedef struct tree_details {
    bool inverted;
    bool compares; /* it has `old` */
    size_t max_rows;
} tree_details;

typedef struct weight {
    int64_t value, old;
} weight;

/* Weight at one frame of one stack. */
typedef struct weighted_frame {
    uint32_t stack;
    uint32_t depth; /* among the frames of the stack's last location */
    weight is;
} weighted_frame;

typedef YPROF_ARRAY(weighted_frame) frame_array;

typedef struct branch {
    uint32_t parent;
    uint32_t function;
    uint32_t first_child, child_count;
    weight total;
    weighted_frame heaviest; /* gives the file and line */
    frame_array frames;
    bool shown;
    uint32_t hidden_children;
} branch;

typedef struct tree {
    dataset *data;
    yprof_names *names;
    const tree_details *details;
    YPROF_ARRAY(branch) branches;      /* the first is the root */
    YPROF_ARRAY(uint32_t) candidates;  /* a binary heap of branches that could be shown */
    YPROF_ARRAY(uint32_t) by_function; /* the latest branch of each */

    /* Top-down: the stacks that have weight at or below them. */
    int64_t *values, *olds;
    uint32_t *first_callee, *next_callee;

    cell_array cells[OLD + 1];
} tree;

static int64_t magnitude(weight is)
{
    return YPROF_MAX(llabs(is.value), llabs(is.old));
}

static const symbol *symbols_of(const tree *self, uint32_t stack, size_t *count)
{
    return names_symbols(self->names, self->names->nodes.items[stack].location, count);
}

/* Adds it to the child of `parent` that has this name. */
static void add_named(tree *self, uint32_t parent, uint32_t function, weighted_frame next)
{
    if (function >= self->by_function.count)
        YPROF_RESIZE(&self->by_function, self->names->strings.entries.count);
    uint32_t *known = &self->by_function.items[function];
    if (*known < self->branches.items[parent].first_child) {
        *known = (uint32_t)self->branches.count;
        YPROF_PUSH(&self->branches, {parent, function, .heaviest = next});
    }
    branch *child = &self->branches.items[*known];
    child->total.value += next.is.value;
    child->total.old += next.is.old;
    if (magnitude(next.is) > magnitude(child->heaviest.is))
        child->heaviest = next;
    if (next.stack)
        YPROF_PUSH(&child->frames, next);
}

static void add_frame(tree *self, uint32_t parent, weighted_frame next)
{
    size_t count = 0;
    add_named(self, parent, symbols_of(self, next.stack, &count)[next.depth].function, next);
}

static void add_callees(tree *self, uint32_t parent, uint32_t stack)
{
    for (uint32_t callee = self->first_callee[stack]; callee; callee = self->next_callee[callee]) {
        size_t count = 0;
        symbols_of(self, callee, &count);
        const weight is = {self->values[callee], self->olds ? self->olds[callee] : 0};
        add_frame(self, parent, (weighted_frame){callee, (uint32_t)count - 1, is});
    }
}

static void add_next_frames(tree *self, uint32_t parent, weighted_frame at)
{
    if (!self->details->inverted) {
        if (at.depth > 0)
            add_frame(self, parent, (weighted_frame){at.stack, at.depth - 1, at.is});
        else
            add_callees(self, parent, at.stack);
        return;
    }
    const yprof_node node = self->names->nodes.items[at.stack];
    if (at.depth + 1 < self->names->locations.items[node.location].symbol_count)
        add_frame(self, parent, (weighted_frame){at.stack, at.depth + 1, at.is});
    else if (node.parent)
        add_frame(self, parent, (weighted_frame){node.parent, 0, at.is});
}

static bool heavier(const tree *self, const uint32_t *a, const uint32_t *b)
{
    const int64_t left = magnitude(self->branches.items[*a].total);
    const int64_t right = magnitude(self->branches.items[*b].total);
    return left != right ? left > right : *a < *b;
}

/* The branches added since its `first_child` was set are its children. */
static void queue_children(tree *self, uint32_t index)
{
    branch *parent = &self->branches.items[index];
    parent->shown = true;
    parent->hidden_children = parent->child_count =
        (uint32_t)self->branches.count - parent->first_child;
    for (uint32_t child = parent->first_child; child < self->branches.count; child++)
        QUEUE_PUSH(&self->candidates, heavier, self, child);
}

static void show_branch(tree *self, uint32_t index)
{
    frame_array frames = self->branches.items[index].frames;
    self->branches.items[index].frames = (frame_array){0};
    self->branches.items[index].first_child = (uint32_t)self->branches.count;
    YPROF_EACH (each, &frames)
        add_next_frames(self, index, *each);
    YPROF_RELEASE(&frames);
    queue_children(self, index);
}

/* Parents have lower ids than their children, so one pass downward sums every subtree. */
static void link_callees(tree *self)
{
    const size_t count = self->names->nodes.count;
    self->first_callee = YPROF_NEW(uint32_t, count);
    self->next_callee = YPROF_NEW(uint32_t, count);
    for (uint32_t stack = (uint32_t)count - 1; stack > 0; stack--) {
        const int64_t old = self->olds ? self->olds[stack] : 0;
        if (!self->values[stack] && !old && !self->first_callee[stack])
            continue;
        const uint32_t parent = self->names->nodes.items[stack].parent;
        self->values[parent] += self->values[stack];
        if (old)
            self->olds[parent] += old;
        self->next_callee[stack] = self->first_callee[parent];
        self->first_callee[parent] = stack;
    }
}

static int64_t or_zero(yprof_cell cell)
{
    return cell == YPROF_NIL ? 0 : cell;
}

/* From the rows of a grouping by stack. */
static void add_roots(tree *self, const result *stacks)
{
    const bool inverted = self->details->inverted;
    const bool compares = self->details->compares;
    sites_prepare(self->data);
    YPROF_PUSH(&self->branches, {.first_child = 1});
    self->values = inverted ? NULL : YPROF_NEW(int64_t, self->names->nodes.count);
    self->olds = inverted || !compares ? NULL : YPROF_NEW(int64_t, self->names->nodes.count);
    for (size_t i = 0; i < stacks->rows; i++) {
        const uint32_t stack = (uint32_t)or_zero(stacks->columns[0][i]);
        const weight is = {or_zero(stacks->columns[1][i]),
                           compares ? or_zero(stacks->columns[2][i]) : 0};
        if (magnitude(is) == 0)
            continue;
        if (inverted || stack == 0) {
            const site *found = stack_site(self->data, stack);
            add_named(self, 0, (uint32_t)found->name,
                      (weighted_frame){stack_at_site(self->data, stack), found->depth, is});
            continue;
        }
        self->values[stack] = is.value;
        if (compares)
            self->olds[stack] = is.old;
    }
    if (!inverted) {
        link_callees(self);
        add_callees(self, 0, 0);
    }
    queue_children(self, 0);
}

/* Each branch takes a row, and so do the hidden children of a branch, together. */
static bool expand_heaviest(tree *self, yprof_error *error)
{
    size_t rows = self->candidates.count > 0;
    while (self->candidates.count > 0) {
        const uint32_t next = QUEUE_POP(&self->candidates, heavier, self);
        uint32_t *siblings =
            &self->branches.items[self->branches.items[next].parent].hidden_children;
        rows += *siblings > 1;
        if (rows + 1 > self->details->max_rows)
            break;
        --*siblings;
        show_branch(self, next);
        rows += self->branches.items[next].child_count > 0;
        if (!query_check_interrupt(error))
            return false;
    }
    return true;
}

static yprof_cell add_row(tree *self, const yprof_cell row[OLD + 1])
{
    for (size_t column = 0; column <= OLD; column++)
        YPROF_PUSH(&self->cells[column], row[column]);
    return (yprof_cell)self->cells[0].count;
}

static yprof_cell add_branch_row(tree *self, const branch *shown, yprof_cell parent)
{
    yprof_cell row[] = {parent,    shown->function,    YPROF_NIL,          YPROF_NIL,
                        YPROF_NIL, shown->total.value, shown->total.value, shown->total.old};
    for (uint32_t i = 0; i < shown->child_count; i++)
        row[SELF] -= self->branches.items[shown->first_child + i].total.value;
    if (shown->heaviest.stack) {
        const uint32_t location_id = self->names->nodes.items[shown->heaviest.stack].location;
        const site frame = describe_frame(self->names, location_id, shown->heaviest.depth);
        row[SOURCE_FILE] = frame.file;
        row[LINE] = frame.line;
        row[MODULE] = frame.module;
    }
    return add_row(self, row);
}

static void add_hidden_row(tree *self, const branch *parent, yprof_cell parent_row)
{
    weight rest = {0};
    for (uint32_t i = 0; i < parent->child_count; i++) {
        const branch *child = &self->branches.items[parent->first_child + i];
        rest.value += child->shown ? 0 : child->total.value;
        rest.old += child->shown ? 0 : child->total.old;
    }
    add_row(self, (yprof_cell[]){parent_row, names_intern(self->names, "(smaller)"), YPROF_NIL,
                                 YPROF_NIL, YPROF_NIL, rest.value, rest.value, rest.old});
}

/* A branch is always after its parent. */
static void list_rows(tree *self)
{
    yprof_cell *row_of = YPROF_NEW(yprof_cell, self->branches.count);
    for (size_t i = 1; i < self->branches.count; i++) {
        const branch *each = &self->branches.items[i];
        if (each->shown)
            row_of[i] = add_branch_row(self, each, row_of[each->parent]);
    }
    for (size_t i = 0; i < self->branches.count; i++)
        if (self->branches.items[i].hidden_children > 0)
            add_hidden_row(self, &self->branches.items[i], row_of[i]);
    free(row_of);
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    (void)wanted;
    const result *stacks = query_result(query->input, NO_COLUMN, error);
    if (!stacks)
        return false;
    tree self = {query->data, query->data->names, query->details};
    add_roots(&self, stacks);
    const bool ok = expand_heaviest(&self, error);
    list_rows(&self);
    rows->rows = self.cells[0].count;
    for (size_t column = 0; column < query->columns.count; column++) {
        YPROF_RESERVE(&self.cells[column], 1);
        rows->columns[column] = self.cells[column].items;
    }
    if (!self.details->compares)
        YPROF_RELEASE(&self.cells[OLD]);
    YPROF_EACH (each, &self.branches)
        YPROF_RELEASE(&each->frames);
    void *arrays[] = {
        self.branches.items, self.candidates.items, self.by_function.items, self.values,
        self.olds,           self.first_callee,     self.next_callee};
    free_each(arrays, YPROF_COUNT(arrays));
    return ok;
}

yprof_query *query_tree(yprof_query *input, size_t column, bool inverted, size_t max_rows,
                        yprof_error *error)
{
    static const query_kind tree_kind = {.compute = compute};
    const size_t stack = query_find_type(input, YPROF_STACK);
    if (stack == NO_COLUMN ||
        (column != NO_COLUMN && column_of(input, column)->type == YPROF_FLOAT)) {
        yprof_fail(error, "a tree needs a column of stacks, and whole numbers to weigh them by");
        return NULL;
    }
    const size_t old = query_find(input, "old");
    const bool compares = old != NO_COLUMN && column_of(input, old)->type == YPROF_INT;
    const aggregate sums[] = {
        {"value", column == NO_COLUMN ? AGGREGATE_COUNT : AGGREGATE_SUM, column},
        {"old", AGGREGATE_SUM, old}};
    yprof_query *stacks =
        query_group(input, &(grouping_request){&stack, 1, sums, 1 + compares}, error);
    if (!stacks)
        return NULL;
    yprof_query *query = query_from(&tree_kind, stacks, sizeof(tree_details));
    *(tree_details *)query->details = (tree_details){inverted, compares, max_rows};
    const yprof_unit unit = column_of(stacks, 1)->unit;
    const yprof_column columns[] = {
        {"parent"},
        {"function", YPROF_STRING},
        {"file", YPROF_STRING},
        {"line"},
        {"module", YPROF_STRING},
        {"value", YPROF_INT, unit},
        {"self", YPROF_INT, unit, YPROF_AMOUNT},
        {"old", YPROF_INT, unit},
    };
    for (size_t i = 0; i < (size_t)OLD + compares; i++)
        query_add(query, (query_column){columns[i]}, true);
    return query_replace(stacks, query);
}
