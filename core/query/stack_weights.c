#include "query/stack_weights.h"

#include "query/scan.h"

bool weight_columns_find(const yprof_query *input, size_t column, weight_columns *found,
                         yprof_error *error)
{
    const size_t old = query_find(input, "old");
    const bool compares = old != NO_COLUMN && column_of(input, old)->type == YPROF_INT;
    *found =
        (weight_columns){query_find_type(input, YPROF_STACK), column, compares ? old : NO_COLUMN};
    if (found->stack == NO_COLUMN ||
        (column != NO_COLUMN && column_of(input, column)->type == YPROF_FLOAT))
        return yprof_fail(error,
                          "a tree needs a column of stacks, and whole numbers to weigh them by");
    return column == NO_COLUMN || query_needs_number(input, column, error);
}

yprof_unit weight_unit(const yprof_query *input, size_t column)
{
    const bool counts = column == NO_COLUMN || column_of(input, column)->type == YPROF_BOOL;
    return counts ? YPROF_UNIT_COUNT : column_of(input, column)->unit;
}

/* Fresh zeroed pages take no memory until a stack on them has weight. */
static int64_t *grown(int64_t *values, size_t count, size_t wanted)
{
    int64_t *larger = YPROF_NEW(int64_t, wanted);
    if (values)
        memcpy(larger, values, count * sizeof *values);
    free(values);
    return larger;
}

void stack_weights_grow(stack_weights *self, const yprof_names *names, bool compares)
{
    const size_t wanted = YPROF_MAX(names->nodes.count, 1);
    if (self->count >= wanted)
        return;
    self->values = grown(self->values, self->count, wanted);
    if (compares)
        self->olds = grown(self->olds, self->count, wanted);
    self->count = wanted;
}

typedef struct reading {
    stack_weights *into;
    weight_columns columns;
} reading;

static bool too_heavy(yprof_error *error)
{
    return yprof_fail(error, "the weight of a stack does not fit in 64 bits");
}

/* False if a sum overflows. Without `cells`, each row weighs one. */
static bool add_cells(int64_t *sums, const yprof_cell *stacks, const yprof_cell *cells,
                      const yprof_cell *weights, size_t rows)
{
    bool overflow = false;
    for (size_t i = 0; i < rows; i++) {
        int64_t value = cells ? or_zero(cells[i]) : 1;
        if (weights)
            overflow |= __builtin_mul_overflow(value, weights[i], &value);
        int64_t *sum = &sums[or_zero(stacks[i])];
        overflow |= __builtin_add_overflow(*sum, value, sum);
    }
    return !overflow;
}

static bool read_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    const reading *self = context;
    const size_t columns[] = {self->columns.stack, self->columns.value, self->columns.old};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    const yprof_cell *weights = NULL;
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    /* The bytes of a row of totals are those of all its blocks. */
    if (!(cursor->mode.totals && cells[1]) && !cursor_weights(cursor, &weights, error))
        return false;
    stack_weights_grow(self->into, cursor->query->data->names, cells[2] != NULL);
    return (add_cells(self->into->values, cells[0], cells[1], weights, cursor->rows) &&
            (!cells[2] ||
             add_cells(self->into->olds, cells[0], cells[2], weights, cursor->rows))) ||
           too_heavy(error);
}

bool stack_weights_read(stack_weights *self, const yprof_query *input, weight_columns columns,
                        yprof_error *error)
{
    const bool in_totals =
        input->heap && (columns.value == NO_COLUMN || columns.value == HEAP_BYTES);
    const read_mode mode = in_totals ? plan_read_mode(input, &columns.stack, 1) : (read_mode){0};
    const bool ok = query_scan(input, mode, read_batch, &(reading){self, columns}, error);
    stack_weights_grow(self, input->data->names, columns.old != NO_COLUMN);
    return ok;
}

bool stack_weights_join_paths(stack_weights *self, dataset *data, yprof_error *error)
{
    call_paths_update(&data->paths, data->names);
    bool overflow = false;
    for (size_t stack = 0; stack < self->count; stack++) {
        int64_t *sum = &self->values[data->paths.items[stack]];
        if (sum != &self->values[stack] && self->values[stack]) {
            overflow |= __builtin_add_overflow(*sum, self->values[stack], sum);
            self->values[stack] = 0;
        }
    }
    return !overflow || too_heavy(error);
}

/* Parents have lower ids than their children, so one pass downward sums every subtree. */
void stack_weights_sum(stack_weights *self, const yprof_names *names)
{
    self->first_callee = YPROF_NEW(uint32_t, self->count);
    self->next_callee = YPROF_NEW(uint32_t, self->count);
    for (uint32_t stack = (uint32_t)self->count - 1; stack > 0; stack--) {
        const weight is = weight_of(self, stack);
        if (!is.value && !is.old && !self->first_callee[stack])
            continue;
        const uint32_t parent = names->nodes.items[stack].parent;
        stack_weights_pass_on(self, stack, parent);
        self->next_callee[stack] = self->first_callee[parent];
        self->first_callee[parent] = stack;
    }
}

void stack_weights_release(stack_weights *self)
{
    void *arrays[] = {self->values, self->olds, self->first_callee, self->next_callee};
    free_each(arrays, YPROF_COUNT(arrays));
    *self = (stack_weights){0};
}
