/* Keeps four bytes a row for the order. A column is loaded only when it is read, is held packed and
 * in the input's order, and is gathered a batch at a time. */
#include "query/sort.h"

#include "query/order.h"
#include "query/packed_cells.h"

enum { MAX_DIGIT_BITS = 12 };

typedef struct sort_details {
    ranking order;
    bool sorted;
    uint64_t input_rows;
    uint32_t *rows;                    /* of the input, by rank; NULL if it was in order */
    YPROF_ARRAY(packed_cells) columns; /* empty until loaded */
} sort_details;

/* ---- Loading columns ---- */

typedef struct loading {
    sort_details *details;
    YPROF_ARRAY(size_t) columns;
} loading;

static bool load_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    const loading *self = context;
    YPROF_EACH (column, &self->columns) {
        const yprof_cell *cells = cursor_cells(cursor, *column, error);
        if (!cells)
            return false;
        packed_add(&self->details->columns.items[*column], cells, cursor->rows);
    }
    return true;
}

static void want(loading *self, size_t column)
{
    YPROF_EACH (wanted, &self->columns)
        if (*wanted == column)
            return;
    if (column < self->details->columns.count && self->details->columns.items[column].count == 0)
        YPROF_PUSH(&self->columns, column);
}

/* NOLINTNEXTLINE(misc-no-recursion): a column is derived only from earlier ones */
static void want_sources(loading *self, const yprof_query *reader, size_t index)
{
    const query_column *column = &reader->columns.items[index];
    if (!column->derive)
        want(self, index);
    for (size_t i = 0; i < column->from_count; i++)
        want_sources(self, reader, column->from[i]);
}

/* Loads a column, and in the same scan all that `reader` shows, if there is one. */
static bool load(const yprof_query *query, size_t column, const yprof_query *reader,
                 yprof_error *error)
{
    sort_details *details = query->details;
    loading self = {details};
    want(&self, column);
    for (size_t i = 0; reader && i < reader->shown.count; i++)
        want_sources(&self, reader, reader->shown.items[i]);
    bool ok = query_scan(query->input, (read_mode){.ordered = true}, load_batch, &self, error);
    if (ok && details->sorted && details->columns.items[column].count != details->input_rows)
        ok = yprof_fail(error, "name wrappers before the queries that they change");
    YPROF_EACH (each, &self.columns) {
        packed_cells *loaded = &details->columns.items[*each];
        (ok ? packed_finish : packed_release)(loaded);
        query_count_memory(loaded->bytes);
    }
    YPROF_RELEASE(&self.columns);
    return ok;
}

/* ---- The order ---- */

/* Turns a column's cells into keys from 0 to `last`, which is nil's. */
typedef struct sort_keys {
    const packed_cells *column;
    yprof_type type;
    bool descending;
    uint64_t first, last;
    yprof_map text_ranks; /* from 1 */
    uint64_t *keys;       /* of the rows that were last read */
} sort_keys;

static void read_keys(const sort_keys *self, const uint32_t *rows, size_t first, size_t count)
{
    const sort_keys at = *self;
    packed_read(at.column, rows, first, count, (yprof_cell *)at.keys);
    for (size_t i = 0; i < count; i++) {
        const yprof_cell cell = (yprof_cell)at.keys[i];
        const uint64_t key = at.type == YPROF_STRING
                                 ? yprof_map_get(&at.text_ranks, (uint64_t)cell) - 1
                                 : order_key(at.type, at.descending, cell) - at.first;
        at.keys[i] = YPROF_MIN(key, at.last);
    }
}

static void rank_texts(sort_keys *self, yprof_names *names)
{
    YPROF_ARRAY(keyed_row) texts = {0};
    yprof_cell *cells = (yprof_cell *)self->keys;
    for (size_t chunk = 0; chunk < chunk_count(self->column->count); chunk++) {
        const size_t count = chunk_rows(self->column->count, chunk);
        packed_read(self->column, NULL, chunk * CHUNK_ROWS, count, cells);
        for (size_t i = 0; i < count; i++) {
            if (cells[i] == YPROF_NIL || yprof_map_get(&self->text_ranks, (uint64_t)cells[i]))
                continue;
            *yprof_map_slot(&self->text_ranks, (uint64_t)cells[i]) = 1;
            YPROF_PUSH(&texts, {order_key(YPROF_STRING, false, cells[i]), (uint64_t)cells[i]});
        }
    }
    order_texts(names, texts.items, texts.count);
    YPROF_EACH (text, &texts)
        *yprof_map_slot(&self->text_ranks, text->row) = text->key;
    self->last = texts.count;
    YPROF_RELEASE(&texts);
}

static void bound_keys(sort_keys *self)
{
    cell_range range = self->column->range;
    if (range.min > range.max)
        return;
    if (self->type == YPROF_FLOAT && range.min < 0)
        range = (cell_range){-1, INT64_MAX}; /* the lowest float and the highest */
    const uint64_t ends[] = {order_key(self->type, self->descending, range.min),
                             order_key(self->type, self->descending, range.max)};
    self->first = ends[self->descending];
    self->last = ends[!self->descending] - self->first + 1;
}

/* Counts each value of each digit. Returns whether the rows are in order already. */
static bool count_digits(const sort_keys *self, unsigned digits, unsigned bits, uint32_t *counts)
{
    bool in_order = true;
    uint64_t previous = 0;
    for (size_t chunk = 0; chunk < chunk_count(self->column->count); chunk++) {
        const size_t count = chunk_rows(self->column->count, chunk);
        read_keys(self, NULL, chunk * CHUNK_ROWS, count);
        for (size_t i = 0; i < count; previous = self->keys[i++])
            in_order &= self->keys[i] >= previous;
        for (unsigned digit = 0; digit < digits; digit++)
            for (size_t i = 0; i < count; i++)
                counts[(digit << bits) + (self->keys[i] >> digit * bits & ((1U << bits) - 1))]++;
    }
    return in_order;
}

/* `from` is NULL for the input's order. */
static bool sort_by_digit(const sort_keys *self, unsigned shift, unsigned bits, uint32_t *counts,
                          const uint32_t *from, uint32_t *to, yprof_error *error)
{
    for (uint32_t value = 0, start = 0; value < 1U << bits; value++) {
        start += counts[value];
        counts[value] = start - counts[value];
    }
    for (size_t chunk = 0; chunk < chunk_count(self->column->count); chunk++) {
        const size_t first = chunk * CHUNK_ROWS;
        const size_t count = chunk_rows(self->column->count, chunk);
        if (!query_check_interrupt(error))
            return false;
        read_keys(self, from, first, count);
        for (size_t i = 0; i < count; i++)
            to[counts[self->keys[i] >> shift & ((1U << bits) - 1)]++] =
                from ? from[first + i] : (uint32_t)(first + i);
    }
    return true;
}

/* A radix sort, lowest digit first. It skips a digit that is 0 in all keys. */
static bool sort_rows(const sort_keys *keys, uint32_t **rows, yprof_error *error)
{
    const size_t total = keys->column->count;
    const unsigned width = 64 - (unsigned)__builtin_clzll(keys->last | 1);
    const unsigned digits = (width + MAX_DIGIT_BITS - 1) / MAX_DIGIT_BITS;
    const unsigned bits = (width + digits - 1) / digits;
    uint32_t *counts = YPROF_NEW(uint32_t, (size_t)digits << bits);
    uint32_t *spare = NULL;
    const bool in_order = count_digits(keys, digits, bits, counts);
    bool ok = true;
    for (unsigned digit = 0; ok && !in_order && digit < digits; digit++) {
        uint32_t *own = counts + (digit << bits);
        if (own[0] == total)
            continue;
        uint32_t *to = spare ? spare : yprof_reallocate(NULL, total, sizeof *to);
        ok = sort_by_digit(keys, digit * bits, bits, own, *rows, to, error);
        spare = *rows;
        *rows = to;
    }
    free(spare);
    free(counts);
    return ok;
}

static bool find_order(const yprof_query *query, yprof_error *error)
{
    sort_details *self = query->details;
    const size_t column = self->order.column;
    YPROF_RESIZE(&self->columns, query->columns.count);
    if (self->columns.items[column].count == 0 && !load(query, column, NULL, error))
        return false;
    sort_keys keys = {&self->columns.items[column], column_of(query, column)->type,
                      self->order.descending};
    self->input_rows = keys.column->count;
    if (self->input_rows > UINT32_MAX)
        return yprof_fail(error, "sort takes at most %u rows: filter them first, or use top",
                          UINT32_MAX);
    keys.keys = yprof_reallocate(NULL, chunk_rows(self->input_rows, 0), sizeof *keys.keys);
    if (keys.type == YPROF_STRING)
        rank_texts(&keys, query->data->names);
    else
        bound_keys(&keys);
    self->sorted = sort_rows(&keys, &self->rows, error);
    free(keys.keys);
    yprof_map_release(&keys.text_ranks);
    if (!self->sorted) {
        free(self->rows);
        self->rows = NULL;
    }
    query_count_memory(self->rows ? self->input_rows * sizeof *self->rows : 0);
    return self->sorted;
}

/* ---- The node ---- */

static bool step(yprof_cursor *cursor, yprof_error *error)
{
    const sort_details *self = cursor->query->details;
    if (!self->sorted && !find_order(cursor->query, error))
        return false;
    const uint64_t rows = YPROF_MIN(self->input_rows, self->order.max_rows);
    if (cursor->steps < chunk_count(rows))
        cursor->rows = chunk_rows(rows, cursor->steps);
    return true;
}

static const yprof_cell *fetch(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    const sort_details *self = cursor->query->details;
    const packed_cells *all = &self->columns.items[column];
    if (all->count == 0 && !load(cursor->query, column, cursor->mode.reader, error))
        return NULL;
    yprof_cell *cells = cursor_buffer(cursor, column);
    packed_read(all, self->rows, (cursor->steps - 1) * CHUNK_ROWS, cursor->rows, cells);
    return cells;
}

static void release(void *details)
{
    sort_details *self = details;
    YPROF_EACH (column, &self->columns)
        packed_release(column);
    YPROF_RELEASE(&self->columns);
    free(self->rows);
}

static const query_kind sort_kind = {.step = step, .fetch = fetch, .release = release};

yprof_query *sort_new(yprof_query *input)
{
    return query_like(&sort_kind, input, sizeof(sort_details));
}

bool query_is_sort(const yprof_query *query)
{
    return query->kind == &sort_kind;
}

bool sort_has_run(const yprof_query *sort)
{
    return ((const sort_details *)sort->details)->sorted;
}
