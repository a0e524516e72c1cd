/* `name_totals`: one walk over the stacks, which counts how often each name is on the way, so that
 * a recursive function adds its weight once. */
#include "query/row_list.h"
#include "query/stack_verbs.h"
#include "query/stack_weights.h"

enum { FUNCTION, SOURCE_FILE, MODULE, NAME_KINDS };
enum { PREFETCH_DISTANCE = 32 };

typedef struct name_total {
    yprof_cell names[NAME_KINDS]; /* a file's has no function, and a module's no file either */
    weight total;
    weight own; /* of the stacks that end in it */
    uint32_t on_the_way;
} name_total;

/* A run of `uses`. Every location has a function, so 0 for `end` means that it is not known. */
typedef struct location_names {
    uint32_t first, innermost_end, end;
    weight own;
} location_names;

typedef struct walk {
    yprof_names *names;
    yprof_interner known; /* numbers the totals */
    YPROF_ARRAY(name_total) totals;
    YPROF_ARRAY(uint32_t) uses; /* indexes of `totals` */
    location_names *by_location;
} walk;

static void use_name(walk *self, yprof_cell function, yprof_cell file, yprof_cell module)
{
    const name_total fresh = {{function, file, module}};
    const uint32_t index = yprof_intern(&self->known, fresh.names, sizeof fresh.names);
    if (index == self->totals.count)
        YPROF_PUSH(&self->totals, fresh);
    YPROF_PUSH(&self->uses, index);
}

static void find_names(walk *self, uint32_t location_id)
{
    location_names *found = &self->by_location[location_id];
    size_t count = 0;
    names_symbols(self->names, location_id, &count);
    found->first = (uint32_t)self->uses.count;
    for (uint32_t depth = 0; depth < count; depth++) {
        const site frame = describe_frame(self->names, location_id, depth);
        use_name(self, frame.function, frame.file, frame.module);
        if (frame.file != YPROF_NIL)
            use_name(self, YPROF_NIL, frame.file, frame.module);
        if (frame.module != YPROF_NIL && depth == 0)
            use_name(self, YPROF_NIL, YPROF_NIL, frame.module);
        if (depth == 0)
            found->innermost_end = (uint32_t)self->uses.count;
    }
    found->end = (uint32_t)self->uses.count;
}

/* NOLINTBEGIN(clang-analyzer-core.NullDereference): a run that is not empty has its `uses` */
static void enter(walk *self, uint32_t location_id, weight is)
{
    if (!self->by_location[location_id].end)
        find_names(self, location_id);
    const location_names *run = &self->by_location[location_id];
    for (uint32_t use = run->first; use < run->end; use++) {
        name_total *name = &self->totals.items[self->uses.items[use]];
        if (name->on_the_way++ == 0)
            weight_add(&name->total, is);
    }
}

static void leave(walk *self, uint32_t location_id)
{
    const location_names *run = &self->by_location[location_id];
    for (uint32_t use = run->first; use < run->end; use++)
        self->totals.items[self->uses.items[use]].on_the_way--;
}

static void add_own_weights(walk *self)
{
    for (size_t i = 0; i < self->names->locations.count; i++) {
        const location_names *run = &self->by_location[i];
        for (uint32_t use = run->first; use < run->innermost_end; use++)
            weight_add(&self->totals.items[self->uses.items[use]].own, run->own);
    }
}
/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* The stacks with weight at or below them, each followed by its callees. Following links from
 * stack to stack would miss the cache at every step; these passes go through the arrays in order.
 */
static uint32_t *depth_first_order(stack_weights *weights, const yprof_node *nodes, size_t *count)
{
    uint32_t *sizes = YPROF_NEW(uint32_t, weights->count);
    for (uint32_t stack = (uint32_t)weights->count - 1; stack > 0; stack--) {
        if (sizes[stack] || weight_magnitude(weight_of(weights, stack)) > 0) {
            sizes[nodes[stack].parent] += ++sizes[stack];
            stack_weights_pass_on(weights, stack, nodes[stack].parent);
        }
    }
    *count = sizes[0];
    uint32_t *order = YPROF_NEW(uint32_t, *count);
    /* Once a stack has its place, its size gives way to the place of its next callee. */
    uint32_t *next_place = sizes;
    next_place[0] = 0;
    for (uint32_t stack = 1; stack < weights->count; stack++) {
        if (!sizes[stack])
            continue;
        const uint32_t place = next_place[nodes[stack].parent];
        next_place[nodes[stack].parent] += sizes[stack];
        next_place[stack] = place + 1;
        order[place] = stack;
    }
    free(sizes);
    return order;
}

static void walk_stacks(walk *self, stack_weights *weights)
{
    const yprof_node *nodes = self->names->nodes.items;
    size_t count = 0;
    uint32_t *order = depth_first_order(weights, nodes, &count);
    for (size_t i = 0, at = 0; i < count; at = order[i++]) {
        if (i + PREFETCH_DISTANCE < count) {
            __builtin_prefetch(&nodes[order[i + PREFETCH_DISTANCE]]);
            __builtin_prefetch(&weights->values[order[i + PREFETCH_DISTANCE]]);
        }
        for (; at != nodes[order[i]].parent; at = nodes[at].parent)
            leave(self, nodes[at].location);
        const weight is = weight_of(weights, order[i]);
        enter(self, nodes[order[i]].location, is);
        weight_add(&self->by_location[nodes[order[i]].location].own, is);
        if (at)
            weight_add(&self->by_location[nodes[at].location].own, (weight){-is.value, -is.old});
    }
    free(order);
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    (void)wanted;
    stack_weights weights = {0};
    const bool ok =
        stack_weights_read(&weights, query->input, *(weight_columns *)query->details, error);
    walk self = {query->data->names};
    self.by_location = YPROF_NEW(location_names, self.names->locations.count);
    walk_stacks(&self, &weights);
    add_own_weights(&self);
    row_list list = {0};
    YPROF_EACH (each, &self.totals)
        row_list_add(&list,
                     (yprof_cell[ROW_LIST_WIDTH]){each->names[FUNCTION], each->names[SOURCE_FILE],
                                                  each->names[MODULE], each->total.value,
                                                  each->own.value, each->total.old, each->own.old});
    row_list_finish(&list, query->columns.count, rows);
    yprof_interner_release(&self.known);
    YPROF_RELEASE(&self.totals);
    YPROF_RELEASE(&self.uses);
    free(self.by_location);
    stack_weights_release(&weights);
    return ok;
}

yprof_query *query_name_totals(yprof_query *input, size_t column, yprof_error *error)
{
    static const query_kind name_totals_kind = {.compute = compute};
    weight_columns columns;
    if (!weight_columns_find(input, column, &columns, error))
        return NULL;
    yprof_query *query = query_from(&name_totals_kind, input, sizeof columns);
    *(weight_columns *)query->details = columns;
    query_add_plain(query, "function", YPROF_STRING, YPROF_UNIT_NONE);
    query_add_plain(query, "file", YPROF_STRING, YPROF_UNIT_NONE);
    query_add_plain(query, "module", YPROF_STRING, YPROF_UNIT_NONE);
    query_add_plain(query, "value", YPROF_INT, weight_unit(input, column));
    query_add_plain(query, "self", YPROF_INT, weight_unit(input, column));
    if (columns.old != NO_COLUMN) {
        query_add_plain(query, "old", YPROF_INT, weight_unit(input, column));
        query_add_plain(query, "old_self", YPROF_INT, weight_unit(input, column));
    }
    return query;
}
