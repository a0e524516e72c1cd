/* `top` and `sort`: one pass over one column chooses the rows, and another fetches them. */
#include "query/verbs.h"

enum { SPARE_ENTRIES = 256 };

typedef struct ranking {
    size_t column;
    size_t most;
    bool descending;
} ranking;

typedef struct entry {
    yprof_cell value; /* once the rows are chosen, its place among them */
    uint64_t row;
} entry;

typedef struct contest {
    const ranking *rules;
    const yprof_query *query;
    yprof_type type;
    YPROF_ARRAY(entry) entries;
    bool has_bar; /* `most` entries are at least as good as `bar` */
    entry bar;
    uint64_t passed;

    size_t fetched;
    const bool *wanted;
    result *rows;
} contest;

static int compare_entries(const void *left, const void *right, void *context)
{
    const contest *self = context;
    const entry *a = left;
    const entry *b = right;
    if (a->value == b->value)
        return COMPARE(a->row, b->row);
    const int order = compare_cells(self->query->data->names, self->type, a->value, b->value);
    const bool measured = a->value != YPROF_NIL && b->value != YPROF_NIL;
    return self->rules->descending && measured ? -order : order;
}

static int compare_rows(const void *left, const void *right)
{
    return COMPARE(((const entry *)left)->row, ((const entry *)right)->row);
}

static void keep_best(contest *self)
{
    if (self->entries.count == 0)
        return;
    qsort_r(self->entries.items, self->entries.count, sizeof(entry), compare_entries, self);
    self->entries.count = YPROF_MIN(self->entries.count, self->rules->most);
    self->has_bar = true;
    self->bar = YPROF_LAST(&self->entries);
}

static bool enter_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    contest *self = context;
    const yprof_cell *cells = cursor_cells(cursor, self->rules->column, error);
    if (!cells)
        return false;
    const size_t rows = cursor->rows;
    const bool plain = self->type == YPROF_INT && self->rules->descending;
    /* Where values rise, as times do, the last rows set a bar that the others fail at once. */
    const bool backward = plain && cells[0] < cells[rows - 1];
    for (size_t i = 0; i < rows; i++) {
        const size_t row = backward ? rows - 1 - i : i;
        const entry next = {cells[row], self->passed + row};
        if (self->has_bar && ((plain && next.value < self->bar.value) ||
                              compare_entries(&next, &self->bar, self) > 0))
            continue;
        YPROF_PUSH(&self->entries, next);
        if (self->entries.count > SPARE_ENTRIES &&
            (self->entries.count - SPARE_ENTRIES) / 2 >= self->rules->most)
            keep_best(self);
    }
    self->passed += rows;
    return true;
}

static bool fetch_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    contest *self = context;
    const entry *entries = self->entries.items;
    size_t end = self->fetched;
    while (end < self->entries.count && entries[end].row < self->passed + cursor->rows)
        end++;
    for (size_t column = 0; end > self->fetched && column < self->query->columns.count; column++) {
        if (!self->wanted[column])
            continue;
        const yprof_cell *cells = cursor_cells(cursor, column, error);
        if (!cells)
            return false;
        for (size_t i = self->fetched; i < end; i++)
            self->rows->columns[column][entries[i].value] = cells[entries[i].row - self->passed];
    }
    self->fetched = end;
    self->passed += cursor->rows;
    return true;
}

static bool fetch_winners(contest *self, yprof_error *error)
{
    self->rows->rows = self->entries.count;
    for (size_t column = 0; column < self->query->columns.count; column++)
        if (self->wanted[column])
            self->rows->columns[column] = YPROF_NEW(yprof_cell, self->entries.count);
    if (self->entries.count == 0)
        return true;
    for (size_t i = 0; i < self->entries.count; i++)
        self->entries.items[i].value = (yprof_cell)i;
    qsort(self->entries.items, self->entries.count, sizeof(entry), compare_rows);
    self->passed = 0;
    yprof_query *reached = query_slice(self->query->input, 0, YPROF_LAST(&self->entries).row + 1);
    const bool ok = query_scan(reached, (reading){.ordered = true}, fetch_batch, self, error);
    query_release(reached);
    return ok;
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    const ranking *rules = query->details;
    contest self = {rules, query, column_of(query, rules->column)->type, .wanted = wanted,
                    .rows = rows};
    bool ok = rules->most == 0 ||
              query_scan(query->input, (reading){.ordered = true}, enter_batch, &self, error);
    if (ok) {
        keep_best(&self);
        ok = fetch_winners(&self, error);
    }
    YPROF_RELEASE(&self.entries);
    return ok;
}

static yprof_query *rank(yprof_query *input, ranking rules)
{
    static const query_kind rank_kind = {.compute = compute};
    yprof_query *query = query_like(&rank_kind, input, sizeof rules);
    *(ranking *)query->details = rules;
    query->reordered = true;
    query_request(query, rules.column);
    return query;
}

yprof_query *query_top(yprof_query *input, size_t count, size_t column)
{
    return rank(input, (ranking){column, count, true});
}

yprof_query *query_sort(yprof_query *input, size_t column)
{
    return rank(input, (ranking){column, SIZE_MAX, false});
}
