/* `name_totals`: one walk over the stacks, which counts how often each name is on the way, so that
 * a recursive function adds its weight once. */
#include "query/row_list.h"
#include "query/stack_verbs.h"
#include "query/stack_weights.h"

enum { FUNCTION, SOURCE_FILE, MODULE, NAME_KINDS };

typedef struct name_total {
    yprof_cell names[NAME_KINDS]; /* a file's has no function, and a module's no file either */
    weight total;
    uint32_t on_the_way;
} name_total;

/* A run of `uses`. Every location has a function, so 0 for `end` means that it is not known. */
typedef struct location_names {
    uint32_t first, end;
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
    }
    found->end = (uint32_t)self->uses.count;
}

static void enter(walk *self, uint32_t location_id, weight is)
{
    if (!self->by_location[location_id].end)
        find_names(self, location_id);
    const location_names run = self->by_location[location_id];
    for (uint32_t use = run.first; use < run.end; use++) {
        name_total *name = &self->totals.items[self->uses.items[use]];
        if (name->on_the_way++ == 0)
            weight_add(&name->total, is);
    }
}

static void leave(walk *self, uint32_t location_id)
{
    const location_names run = self->by_location[location_id];
    for (uint32_t use = run.first; use < run.end; use++)
        self->totals.items[self->uses.items[use]].on_the_way--;
}

static void walk_stacks(walk *self, const stack_weights *weights)
{
    const yprof_node *nodes = self->names->nodes.items;
    for (uint32_t stack = weights->first_callee[0]; stack;) {
        enter(self, nodes[stack].location, weight_of(weights, stack));
        uint32_t next = weights->first_callee[stack];
        for (; !next && stack; stack = nodes[stack].parent) {
            leave(self, nodes[stack].location);
            next = weights->next_callee[stack];
        }
        stack = next;
    }
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    (void)wanted;
    stack_weights weights = {0};
    const bool ok =
        stack_weights_read(&weights, query->input, *(weight_columns *)query->details, error);
    walk self = {query->data->names};
    self.by_location = YPROF_NEW(location_names, self.names->locations.count);
    stack_weights_sum(&weights, self.names);
    walk_stacks(&self, &weights);
    row_list list = {0};
    YPROF_EACH (each, &self.totals)
        row_list_add(&list, (yprof_cell[ROW_LIST_WIDTH]){
                                each->names[FUNCTION], each->names[SOURCE_FILE],
                                each->names[MODULE], each->total.value, each->total.old});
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
    if (columns.old != NO_COLUMN)
        query_add_plain(query, "old", YPROF_INT, weight_unit(input, column));
    return query;
}
