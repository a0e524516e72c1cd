/* `top` and `sort`: one pass over one column chooses the rows, and another fetches them. */
#include "query/order.h"
#include "query/verbs.h"

enum { SPARE_ENTRIES = 1024 };

typedef struct ranking {
    size_t column;
    size_t most;
    bool descending;
} ranking;

typedef struct contest {
    const ranking *rules;
    const yprof_query *query;
    yprof_type type;
    YPROF_ARRAY(keyed_row) entries; /* once they are chosen, each one's row and its place */
    uint64_t bar;                   /* a row with a higher key cannot win */
    uint64_t passed;

    size_t fetched;
    const bool *wanted;
    result *rows;
} contest;

static bool keep_best(contest *self, yprof_error *error)
{
    if (self->type == YPROF_STRING)
        order_texts(self->query->data->names, self->entries.items, self->entries.count);
    if (!order_sort(self->entries.items, self->entries.count, error))
        return false;
    self->entries.count = YPROF_MIN(self->entries.count, self->rules->most);
    return true;
}

/* Where values rise, as times do, the last rows set a bar that the others fail at once. */
static void raise_bar(contest *self, const yprof_cell *cells, size_t rows)
{
    uint64_t worst = 0;
    for (size_t row = rows - self->rules->most; row < rows; row++)
        worst = YPROF_MAX(worst, order_key(self->type, self->rules->descending, cells[row]));
    self->bar = YPROF_MIN(self->bar, worst);
}

static bool enter_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    contest *self = context;
    const ranking rules = *self->rules;
    const yprof_type type = self->type;
    const yprof_cell *cells = cursor_cells(cursor, rules.column, error);
    if (!cells)
        return false;
    /* Text has no order until all of it is known. */
    const bool prunes = type != YPROF_STRING;
    if (prunes && rules.most <= cursor->rows)
        raise_bar(self, cells, cursor->rows);
    for (size_t row = 0, rows = cursor->rows; row < rows; row++) {
        const uint64_t key = order_key(type, rules.descending, cells[row]);
        if (key > self->bar)
            continue;
        YPROF_PUSH(&self->entries, {key, self->passed + row});
        if (!prunes || self->entries.count <= SPARE_ENTRIES ||
            (self->entries.count - SPARE_ENTRIES) / 2 < rules.most)
            continue;
        if (!keep_best(self, error))
            return false;
        /* A later row loses a tie. */
        self->bar = YPROF_MAX(YPROF_LAST(&self->entries).key, 1) - 1;
    }
    self->passed += cursor->rows;
    return true;
}

static bool fetch_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    contest *self = context;
    const keyed_row *entries = self->entries.items;
    size_t end = self->fetched;
    while (end < self->entries.count && entries[end].key < self->passed + cursor->rows)
        end++;
    for (size_t column = 0; end > self->fetched && column < self->query->columns.count; column++) {
        if (!self->wanted[column])
            continue;
        const yprof_cell *cells = cursor_cells(cursor, column, error);
        if (!cells)
            return false;
        for (size_t i = self->fetched; i < end; i++)
            self->rows->columns[column][entries[i].row] = cells[entries[i].key - self->passed];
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
        self->entries.items[i] = (keyed_row){.key = self->entries.items[i].row, .row = i};
    if (!order_sort(self->entries.items, self->entries.count, error))
        return false;
    self->passed = 0;
    yprof_query *reached = query_slice(self->query->input, 0, YPROF_LAST(&self->entries).key + 1);
    const bool ok = query_scan(reached, (reading){.ordered = true}, fetch_batch, self, error);
    query_release(reached);
    return ok;
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    const ranking *rules = query->details;
    contest self = {rules,
                    query,
                    column_of(query, rules->column)->type,
                    .bar = UINT64_MAX,
                    .wanted = wanted,
                    .rows = rows};
    const bool ok = (rules->most == 0 || query_scan(query->input, (reading){.ordered = true},
                                                    enter_batch, &self, error)) &&
                    keep_best(&self, error) && fetch_winners(&self, error);
    YPROF_RELEASE(&self.entries);
    return ok;
}

static const query_kind rank_kind = {.compute = compute};

static yprof_query *rank(yprof_query *input, ranking rules)
{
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

yprof_query *query_limit(yprof_query *input, size_t count)
{
    const ranking *rules = input->details;
    if (input->kind != &rank_kind || rules->most != SIZE_MAX || input->computed->columns)
        return query_slice(input, 0, count);
    return rank(input->input, (ranking){rules->column, count, rules->descending});
}
