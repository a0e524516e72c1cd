/* `top` and `sort`. For few rows, one pass over one column chooses them, and another fetches them.
 */
#include "query/omitted.h"
#include "query/order.h"
#include "query/sort.h"
#include "query/verbs.h"

enum { SPARE_ENTRIES = 1024, MAX_FETCHED_ROWS = 4 * CHUNK_ROWS };

typedef struct top_k {
    const ranking *order;
    const yprof_query *query;
    yprof_type type;
    YPROF_ARRAY(keyed_row) entries; /* once they are chosen, each one's row and its rank */
    uint64_t threshold;             /* a row with a higher key is not among the top */
    uint64_t rows_seen;

    size_t fetched;
    const bool *wanted;
    result *rows;
} top_k;

static bool keep_best(top_k *self, yprof_error *error)
{
    if (self->type == YPROF_STRING)
        order_texts(self->query->data->names, self->entries.items, self->entries.count);
    if (!order_sort(self->entries.items, self->entries.count, error))
        return false;
    self->entries.count = YPROF_MIN(self->entries.count, self->order->max_rows);
    return true;
}

/* In a rising column, such as a time, a batch's last rows rule out all its others. */
static void tighten_threshold(top_k *self, const yprof_cell *cells, size_t rows)
{
    uint64_t worst = 0;
    for (size_t row = rows - self->order->max_rows; row < rows; row++)
        worst = YPROF_MAX(worst, order_key(self->type, self->order->descending, cells[row]));
    self->threshold = YPROF_MIN(self->threshold, worst);
}

static bool add_candidates(void *context, yprof_cursor *cursor, yprof_error *error)
{
    top_k *self = context;
    const ranking order = *self->order;
    const yprof_type type = self->type;
    const yprof_cell *cells = cursor_cells(cursor, order.column, error);
    if (!cells)
        return false;
    /* Strings get their sort keys only once all of them are known. */
    const bool prunes = type != YPROF_STRING;
    if (prunes && order.max_rows <= cursor->rows)
        tighten_threshold(self, cells, cursor->rows);
    for (size_t row = 0, rows = cursor->rows; row < rows; row++) {
        const uint64_t key = order_key(type, order.descending, cells[row]);
        if (key > self->threshold)
            continue;
        YPROF_PUSH(&self->entries, {key, self->rows_seen + row});
        if (!prunes || self->entries.count <= SPARE_ENTRIES ||
            (self->entries.count - SPARE_ENTRIES) / 2 < order.max_rows)
            continue;
        if (!keep_best(self, error))
            return false;
        /* Ties keep the earlier row. */
        self->threshold = YPROF_MAX(YPROF_LAST(&self->entries).key, 1) - 1;
    }
    self->rows_seen += cursor->rows;
    return true;
}

static bool fetch_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    top_k *self = context;
    const keyed_row *entries = self->entries.items;
    size_t end = self->fetched;
    while (end < self->entries.count && entries[end].key < self->rows_seen + cursor->rows)
        end++;
    for (size_t column = 0; end > self->fetched && column < self->query->columns.count; column++) {
        if (!self->wanted[column])
            continue;
        const yprof_cell *cells = cursor_cells(cursor, column, error);
        if (!cells)
            return false;
        for (size_t i = self->fetched; i < end; i++)
            self->rows->columns[column][entries[i].row] = cells[entries[i].key - self->rows_seen];
    }
    self->fetched = end;
    self->rows_seen += cursor->rows;
    return true;
}

static bool fetch_chosen_rows(top_k *self, yprof_error *error)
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
    self->rows_seen = 0;
    yprof_query *reached = query_slice(self->query->input, 0, YPROF_LAST(&self->entries).key + 1);
    const bool ok = query_scan(reached, (read_mode){.ordered = true}, fetch_batch, self, error);
    query_release(reached);
    return ok;
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    const ranking *order = query->details;
    top_k self = {order,
                  query,
                  column_of(query, order->column)->type,
                  .threshold = UINT64_MAX,
                  .wanted = wanted,
                  .rows = rows};
    const bool ok = (order->max_rows == 0 || query_scan(query->input, (read_mode){.ordered = true},
                                                        add_candidates, &self, error)) &&
                    keep_best(&self, error) && fetch_chosen_rows(&self, error);
    YPROF_RELEASE(&self.entries);
    return ok;
}

static const query_kind rank_kind = {.compute = compute};

static yprof_query *rank(yprof_query *input, ranking order)
{
    yprof_query *query = order.max_rows > MAX_FETCHED_ROWS
                             ? sort_new(input)
                             : query_like(&rank_kind, input, sizeof order);
    *(ranking *)query->details = order;
    query->reordered = true;
    query_request(query, order.column);
    return query;
}

bool query_is_ranking(const yprof_query *query, size_t *column, size_t *max_rows)
{
    if (query->kind != &rank_kind && !query_is_sort(query))
        return false;
    const ranking *order = query->details;
    *column = order->column;
    *max_rows = order->max_rows;
    return true;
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
    const ranking *order = input->details;
    if (!query_is_sort(input) || order->max_rows != SIZE_MAX || sort_has_run(input))
        return query_slice(input, 0, count);
    return rank(input->input, (ranking){order->column, count, order->descending});
}
