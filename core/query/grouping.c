#include "query/grouping.h"

#include "query/order.h"
#include "trace/vectors.h"

enum { DENSE_INTEGERS = 4096, STACKS_PER_SORTED_ROW = 16, RECENT_BITS = 11 };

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

/* A value that a key had lately, after the keys before it had the number `first`. */
typedef struct recent_value {
    yprof_cell value;
    uint32_t first; /* + 1 */
    uint32_t number;
} recent_value;

typedef struct key_state {
    recent_value *recent;
    numbering alone;
    /* With the keys before it. */
    YPROF_ARRAY(pair) first_pairs;
    numbering other_pairs;
    YPROF_ARRAY(yprof_cell) values;
} key_state;

static const query_column *key_column(const grouping *self, size_t key)
{
    return &self->query->columns.items[self->keys[key]];
}

static bool follows_from_first_stack(const grouping *self, size_t key)
{
    const query_column *column = key_column(self, key);
    return column->derive && column->from_count == 1 &&
           column->from[0] == key_column(self, 0)->from[0] &&
           column_of(self->query, column->from[0])->type == YPROF_STACK;
}

grouping grouping_new(const yprof_query *query, const size_t *keys, size_t key_count)
{
    const yprof_names *names = query->data->names;
    grouping self = {query,
                     keys,
                     key_count,
                     .count = key_count == 0,
                     .groups = YPROF_NEW(uint32_t, CHUNK_ROWS),
                     .states = YPROF_NEW(key_state, key_count)};
    while (self.stack_keys < key_count && follows_from_first_stack(&self, self.stack_keys))
        self.stack_keys++;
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
        free(state->recent);
        free(state->alone.dense);
        yprof_map_release(&state->alone.sparse);
        YPROF_RELEASE(&state->first_pairs);
        yprof_map_release(&state->other_pairs.sparse);
        YPROF_RELEASE(&state->values);
    }
    free(self->states);
    free(self->groups);
    free(self->by_stack);
}

static inline uint32_t number_sparse(numbering *self, uint64_t value)
{
    uint64_t *slot = yprof_map_slot(&self->sparse, value);
    if (!*slot)
        *slot = ++self->count;
    return (uint32_t)*slot - 1;
}

static inline uint32_t number_cell(numbering *self, yprof_cell cell)
{
    const uint64_t value = (uint64_t)cell;
    if (value >= self->dense_count)
        return number_sparse(self, value);
    if (!self->dense[value])
        self->dense[value] = ++self->count;
    return self->dense[value] - 1;
}

static uint32_t number_pair(key_state *state, uint32_t first, uint32_t second)
{
    pair *known = &state->first_pairs.items[first];
    if (!known->second)
        *known = (pair){second + 1, state->other_pairs.count++};
    return known->second == second + 1
               ? known->number
               : number_sparse(&state->other_pairs, (uint64_t)first << 32 | second);
}

static void number_dense_rows(numbering *self, const yprof_cell *cells, size_t rows,
                              uint32_t *numbers)
{
    const uint32_t *dense = self->dense;
    const uint64_t count = self->dense_count;
#pragma GCC unroll 4
    for (size_t i = 0; i < rows; i++) {
        const uint32_t known =
            __builtin_expect((uint64_t)cells[i] < count, 1) ? dense[cells[i]] : 0;
        numbers[i] = __builtin_expect(known, 1) ? known - 1 : number_cell(self, cells[i]);
    }
}

/* Most rows repeat a recent one, and a small table answers those with one load. */
static inline __attribute__((always_inline)) void number_rows(key_state *state,
                                                              const yprof_cell *cells, size_t rows,
                                                              uint32_t *restrict numbers,
                                                              bool is_first)
{
    recent_value *recent = state->recent;
    for (size_t i = 0; i < rows; i++) {
        const uint32_t first = is_first ? 0 : numbers[i];
        const uint64_t hash = ((uint64_t)cells[i] + ((uint64_t)first << 40)) * 0x9e3779b97f4a7c15U;
        recent_value *slot = &recent[hash >> (64 - RECENT_BITS)];
        if (__builtin_expect(slot->value != cells[i] || slot->first != first + 1, 0)) {
            const uint32_t own = number_cell(&state->alone, cells[i]);
            *slot = (recent_value){cells[i], first + 1,
                                   is_first ? own : number_pair(state, first, own)};
        }
        numbers[i] = slot->number;
    }
}

/* How many numbers the first keys have together. */
static size_t numbers_of(const grouping *self, size_t keys)
{
    const key_state *last = &self->states[keys - 1];
    return keys == 1 ? last->alone.count : last->other_pairs.count;
}

/* Takes `numbers` from those of the keys before this one to those that include it. */
static void add_key(grouping *self, size_t key, const yprof_cell *cells, size_t rows,
                    uint32_t *numbers)
{
    key_state *state = &self->states[key];
    if (key == 0 && (column_of(self->query, self->keys[0])->type == YPROF_STACK ||
                     cells_union(cells, rows) < DENSE_INTEGERS)) {
        number_dense_rows(&state->alone, cells, rows, numbers);
        return;
    }
    if (!state->recent)
        state->recent = YPROF_NEW(recent_value, 1 << RECENT_BITS);
    if (key == 0) {
        number_rows(state, cells, rows, numbers, true);
    } else {
        YPROF_RESIZE(&state->first_pairs, numbers_of(self, key));
        number_rows(state, cells, rows, numbers, false);
    }
}

static bool derive_key(const grouping *self, size_t key, const yprof_cell *stacks, size_t count,
                       yprof_cell *cells, yprof_error *error)
{
    const query_column *column = key_column(self, key);
    const derivation batch = {self->query->data, {stacks}, count, column->variant};
    return column->derive(&batch, cells, error);
}

static inline size_t stack_index(yprof_cell stack)
{
    return stack == YPROF_NIL ? 0 : (size_t)stack + 1;
}

static bool number_new_stacks(grouping *self, const yprof_cell *stacks, size_t rows,
                              yprof_error *error)
{
    cell_array found = {0};
    for (size_t i = 0; i < rows; i++) {
        uint32_t *known = &self->by_stack[stack_index(stacks[i])];
        if (!*known) {
            *known = UINT32_MAX;
            YPROF_PUSH(&found, stacks[i]);
        }
    }
    yprof_cell *cells = new_cells(found.count);
    bool ok = true;
    for (size_t key = 0; ok && key < self->stack_keys; key++)
        if ((ok = derive_key(self, key, found.items, found.count, cells, error)))
            add_key(self, key, cells, found.count, self->groups);
    for (size_t i = 0; ok && i < found.count; i++)
        self->by_stack[stack_index(found.items[i])] = self->groups[i] + 1;
    free(cells);
    YPROF_RELEASE(&found);
    return ok;
}

/* False if a stack is new. */
static bool look_up_stacks(const grouping *self, const yprof_cell *stacks, size_t rows)
{
    const uint32_t *by_stack = self->by_stack;
    uint32_t *restrict groups = self->groups;
    for (size_t i = 0; i < rows; i++)
        if ((groups[i] = by_stack[stack_index(stacks[i])] - 1) == UINT32_MAX)
            return false;
    return true;
}

/* Each new group's keys are those of its first row. */
static bool keep_new_values(grouping *self, yprof_cursor *cursor, yprof_error *error)
{
    const size_t known = self->states[0].values.count;
    const size_t added = self->count - known;
    row_index *firsts = YPROF_NEW(row_index, added);
    for (size_t i = 0, found = 0; found < added; i++)
        if (self->groups[i] == known + found)
            firsts[found++] = (row_index)i;
    yprof_cell *stacks = new_cells(added);
    bool ok = self->stack_keys == 0 ||
              pick_from_all(cursor, key_column(self, 0)->from[0], firsts, added, stacks, error);
    for (size_t key = 0; ok && key < self->key_count; key++) {
        key_state *state = &self->states[key];
        YPROF_RESIZE(&state->values, self->count);
        yprof_cell *values = state->values.items + known;
        ok = key < self->stack_keys
                 ? derive_key(self, key, stacks, added, values, error)
                 : pick_from_all(cursor, self->keys[key], firsts, added, values, error);
    }
    free(stacks);
    free(firsts);
    return ok;
}

bool grouping_assign(grouping *self, yprof_cursor *cursor, yprof_error *error)
{
    const size_t rows = cursor->rows;
    if (self->key_count == 0)
        return true;
    if (self->stack_keys > 0) {
        const yprof_cell *stacks = cursor_cells(cursor, key_column(self, 0)->from[0], error);
        if (!stacks)
            return false;
        if (self->stack_count < self->query->data->names->nodes.count) { /* a diff adds stacks */
            free(self->by_stack);
            self->stack_count = self->query->data->names->nodes.capacity;
            self->by_stack = YPROF_NEW(uint32_t, self->stack_count + 1);
        }
        while (!look_up_stacks(self, stacks, rows))
            if (!number_new_stacks(self, stacks, rows, error))
                return false;
    }
    for (size_t key = self->stack_keys; key < self->key_count; key++) {
        const yprof_cell *cells = cursor_cells(cursor, self->keys[key], error);
        if (!cells)
            return false;
        add_key(self, key, cells, rows, self->groups);
    }
    self->count = numbers_of(self, self->key_count);
    return self->count == self->states[0].values.count || keep_new_values(self, cursor, error);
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
