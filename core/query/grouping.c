#include "query/grouping.h"

enum { DENSE_INTEGERS = 4096 };

/* Ids and small integers index an array; only the rest are hashed. Entries are numbers + 1. */
typedef struct numbering {
    uint32_t *dense;
    size_t dense_count;
    yprof_map sparse;
    uint32_t count;
} numbering;

typedef struct key_state {
    numbering alone;
    numbering paired; /* with the keys before it */
    YPROF_ARRAY(yprof_cell) values;
} key_state;

grouping grouping_new(const yprof_query *query, const size_t *keys, size_t key_count)
{
    const yprof_names *names = query->data->names;
    grouping self = {query,
                     keys,
                     key_count,
                     .count = key_count == 0,
                     .groups = YPROF_NEW(uint32_t, CHUNK_ROWS),
                     .states = YPROF_NEW(key_state, key_count)};
    if (key_count > 1) {
        self.numbers = yprof_reallocate(NULL, CHUNK_ROWS, sizeof(uint32_t));
        self.pairs = new_cells(CHUNK_ROWS);
    }
    for (size_t i = 0; i < key_count; i++) {
        const yprof_type type = column_of(query, keys[i])->type;
        numbering *alone = &self.states[i].alone;
        alone->dense_count = DENSE_INTEGERS;
        if (type == YPROF_STACK)
            alone->dense_count = names->nodes.count;
        else if (type == YPROF_STRING)
            alone->dense_count += names->strings.entries.count;
        alone->dense = YPROF_NEW(uint32_t, alone->dense_count);
    }
    return self;
}

void grouping_release(grouping *self)
{
    for (key_state *state = self->states; state < self->states + self->key_count; state++) {
        free(state->alone.dense);
        yprof_map_release(&state->alone.sparse);
        yprof_map_release(&state->paired.sparse);
        YPROF_RELEASE(&state->values);
    }
    free(self->states);
    free(self->groups);
    free(self->numbers);
    free(self->pairs);
}

static void number_cells(numbering *self, const yprof_cell *cells, size_t rows,
                         uint32_t *restrict numbers)
{
    uint32_t *dense = self->dense;
    const uint64_t dense_count = self->dense_count;
    for (size_t i = 0; i < rows; i++) {
        const uint64_t value = (uint64_t)cells[i];
        if (value < dense_count) {
            if (!dense[value])
                dense[value] = ++self->count;
            numbers[i] = dense[value] - 1;
        } else {
            uint64_t *slot = yprof_map_slot(&self->sparse, value);
            if (!*slot)
                *slot = ++self->count;
            numbers[i] = (uint32_t)*slot - 1;
        }
    }
}

static void keep_new_values(const grouping *self, key_state *state, const yprof_cell *cells)
{
    YPROF_RESERVE(&state->values, self->count);
    for (size_t i = 0; state->values.count < self->count; i++)
        if (self->groups[i] == state->values.count)
            state->values.items[state->values.count++] = cells[i];
}

bool grouping_assign(grouping *self, yprof_cursor *cursor, yprof_error *error)
{
    const size_t rows = cursor->rows;
    for (size_t key = 0; key < self->key_count; key++) {
        key_state *state = &self->states[key];
        const yprof_cell *cells = cursor_cells(cursor, self->keys[key], error);
        if (!cells)
            return false;
        number_cells(&state->alone, cells, rows, key == 0 ? self->groups : self->numbers);
        self->count = state->alone.count;
        if (key == 0)
            continue;
        for (size_t i = 0; i < rows; i++)
            self->pairs[i] = (yprof_cell)((uint64_t)self->groups[i] << 32 | self->numbers[i]);
        number_cells(&state->paired, self->pairs, rows, self->groups);
        self->count = state->paired.count;
    }
    for (size_t key = 0; key < self->key_count; key++)
        keep_new_values(self, &self->states[key], cursor->slots[self->keys[key]].cells);
    return true;
}

const yprof_cell *grouping_values(const grouping *self, size_t key)
{
    return self->states[key].values.items;
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const grouping *self = context;
    int order = 0;
    for (size_t key = 0; order == 0 && key < self->key_count; key++) {
        const yprof_cell *values = grouping_values(self, key);
        order =
            compare_cells(self->query->data->names, column_of(self->query, self->keys[key])->type,
                          values[*(const uint32_t *)left], values[*(const uint32_t *)right]);
    }
    return order;
}

uint32_t *grouping_order(const grouping *self)
{
    uint32_t *order = yprof_reallocate(NULL, self->count + 1, sizeof(uint32_t));
    const bool by_stack =
        self->key_count == 1 && column_of(self->query, self->keys[0])->type == YPROF_STACK;
    if (by_stack && self->states[0].alone.sparse.count == 0 &&
        self->count > self->states[0].alone.dense_count / 256) {
        const numbering *stacks = &self->states[0].alone;
        for (size_t stack = 0, found = 0; stack < stacks->dense_count; stack++) {
            order[found] = stacks->dense[stack] - 1;
            found += stacks->dense[stack] != 0;
        }
        return order;
    }
    for (uint32_t i = 0; i < self->count; i++)
        order[i] = i;
    qsort_r(order, self->count, sizeof *order, compare_groups, (void *)self);
    return order;
}
