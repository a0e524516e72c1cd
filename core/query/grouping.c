#include "query/grouping.h"

#include "query/order.h"

enum { DENSE_INTEGERS = 4096, STACKS_PER_SORTED_ROW = 16 };

/* Ids and small integers index an array; only the rest are hashed. Entries are numbers + 1. */
typedef struct numbering {
    uint32_t *dense;
    size_t dense_count;
    yprof_map sparse;
    uint32_t count;
} numbering;

/* The first pair that an earlier key's number was in. One key often decides the next, as a site
 * does its file, and then nothing is hashed. */
typedef struct pair {
    uint32_t second; /* + 1 */
    uint32_t number;
} pair;

typedef struct key_state {
    numbering alone;
    /* With the keys before it. */
    YPROF_ARRAY(pair) first_pairs;
    numbering other_pairs;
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
    if (key_count > 1)
        self.numbers = yprof_reallocate(NULL, CHUNK_ROWS, sizeof(uint32_t));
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
        YPROF_RELEASE(&state->first_pairs);
        yprof_map_release(&state->other_pairs.sparse);
        YPROF_RELEASE(&state->values);
    }
    free(self->states);
    free(self->groups);
    free(self->numbers);
}

static inline uint32_t number_sparse(numbering *self, uint64_t value)
{
    uint64_t *slot = yprof_map_slot(&self->sparse, value);
    if (!*slot)
        *slot = ++self->count;
    return (uint32_t)*slot - 1;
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
            numbers[i] = number_sparse(self, value);
        }
    }
}

/* Replaces each of `firsts` by the number of its pair. */
static void number_pairs(key_state *state, uint32_t *restrict firsts, const uint32_t *seconds,
                         size_t rows)
{
    pair *known = state->first_pairs.items;
    for (size_t i = 0; i < rows; i++) {
        pair *first = &known[firsts[i]];
        if (!first->second)
            *first = (pair){seconds[i] + 1, state->other_pairs.count++};
        firsts[i] =
            first->second == seconds[i] + 1
                ? first->number
                : number_sparse(&state->other_pairs, (uint64_t)firsts[i] << 32 | seconds[i]);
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
        if (key > 0) {
            YPROF_RESIZE(&state->first_pairs, self->count);
            number_pairs(state, self->groups, self->numbers, rows);
        }
        self->count = key == 0 ? state->alone.count : state->other_pairs.count;
    }
    for (size_t key = 0; key < self->key_count; key++)
        keep_new_values(self, &self->states[key], cursor->slots[self->keys[key]].cells);
    return true;
}

const yprof_cell *grouping_values(const grouping *self, size_t key)
{
    return self->states[key].values.items;
}

/* There may be millions of stacks, and their array is in order already. */
static void order_by_stack(const numbering *stacks, uint32_t *order)
{
    for (size_t stack = 0, found = 0; stack < stacks->dense_count; stack++) {
        order[found] = stacks->dense[stack] - 1;
        found += stacks->dense[stack] != 0;
    }
}

/* Ties keep their order, so the last key goes first. */
static bool order_by_keys(const grouping *self, uint32_t *order, yprof_error *error)
{
    keyed_row *groups = YPROF_NEW(keyed_row, self->count);
    for (size_t i = 0; i < self->count; i++)
        groups[i].row = i;
    bool ok = true;
    for (size_t key = self->key_count; ok && key-- > 0;) {
        const yprof_type type = column_of(self->query, self->keys[key])->type;
        const yprof_cell *values = grouping_values(self, key);
        for (size_t i = 0; i < self->count; i++)
            groups[i].key = order_key(type, false, values[groups[i].row]);
        if (type == YPROF_STRING)
            order_texts(self->query->data->names, groups, self->count);
        ok = order_sort(groups, self->count, error);
    }
    for (size_t i = 0; i < self->count; i++)
        order[i] = (uint32_t)groups[i].row;
    free(groups);
    return ok;
}

/* Whether each group has a stack of its own as its first key, and so that stack's number. */
static bool has_one_group_per_stack(const grouping *self)
{
    const numbering *first = &self->states[0].alone;
    return self->key_count > 0 && column_of(self->query, self->keys[0])->type == YPROF_STACK &&
           first->sparse.count == 0 && first->count == self->count;
}

uint32_t *grouping_order(const grouping *self, yprof_error *error)
{
    uint32_t *order = YPROF_NEW(uint32_t, self->count + 1);
    const numbering *first = &self->states[0].alone;
    if (has_one_group_per_stack(self) && self->count > first->dense_count / STACKS_PER_SORTED_ROW) {
        order_by_stack(first, order);
    } else if (!order_by_keys(self, order, error)) {
        free(order);
        return NULL;
    }
    return order;
}
