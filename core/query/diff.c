/* `diff`: the rows of both sides, under names that a rebuild does not change, are grouped again. */
#include "query/stable_names.h"
#include "query/verbs.h"

enum { OLD, NEW, SIDES };
enum { DELTA = SIDES, MAGNITUDE, VALUE_COLUMNS };

typedef struct diff_details {
    size_t key_count;
    size_t *columns[SIDES]; /* the keys, then the value */
    bool additive;          /* a missing group counts as 0, and groups of one name add up */
} diff_details;

typedef struct merging {
    const yprof_query *query;
    size_t side;
    stable_names names;
    result *rows;
    size_t filled;
} merging;

static yprof_cell stable_key(merging *self, const yprof_column *column, yprof_cell cell)
{
    if (cell == YPROF_NIL)
        return cell;
    if (column->type == YPROF_STACK)
        return stable_stack(&self->names, (uint32_t)cell);
    if (column->type != YPROF_STRING)
        return cell;
    if (strcmp(column->name, "file") == 0)
        return names_intern(self->names.to, basename(names_text(self->names.from, cell)));
    return stable_string(&self->names, (uint32_t)cell);
}

static bool merge_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    merging *self = context;
    const diff_details *details = self->query->details;
    const size_t keys = details->key_count;
    for (size_t column = 0; column <= keys; column++) {
        const yprof_cell *cells = cursor_cells(cursor, details->columns[self->side][column], error);
        if (!cells)
            return false;
        const bool key = column < keys;
        yprof_cell *into = self->rows->columns[key ? column : keys + self->side] + self->filled;
        for (size_t i = 0; i < cursor->rows; i++)
            into[i] = key ? stable_key(self, column_of(self->query, column), cells[i]) : cells[i];
    }
    for (size_t i = self->filled; i < self->filled + cursor->rows; i++) {
        self->rows->columns[keys + !self->side][i] = YPROF_NIL;
        self->rows->columns[keys + DELTA + self->side][i] = true;
    }
    self->filled += cursor->rows;
    return true;
}

/* The keys, the value of each side, and whether the row comes from each side. */
static yprof_query *merge_sides(const yprof_query *query, yprof_error *error)
{
    const size_t keys = ((const diff_details *)query->details)->key_count;
    const yprof_query *sides[] = {query->other, query->input};
    uint64_t rows[SIDES];
    if (!query_row_count(sides[OLD], &rows[OLD], error) ||
        !query_row_count(sides[NEW], &rows[NEW], error))
        return NULL;
    yprof_column *columns = YPROF_NEW(yprof_column, keys + 2 * (size_t)SIDES);
    for (size_t i = 0; i < keys + SIDES; i++)
        columns[i] = *column_of(query, i);
    columns[keys + SIDES + OLD] = (yprof_column){"in old"};
    columns[keys + SIDES + NEW] = (yprof_column){"in new"};
    yprof_query *merged =
        query_literal(query->data, columns, keys + 2 * (size_t)SIDES, rows[OLD] + rows[NEW]);
    free(columns);
    merging self = {query, .rows = merged->computed};
    for (; merged && self.side < SIDES; self.side++) {
        self.names = (stable_names){sides[self.side]->data->names, query->data->names,
                                    sides[!self.side]->data->names};
        if (!query_scan(sides[self.side], (read_mode){0}, merge_batch, &self, error))
            merged = query_replace(merged, NULL);
        stable_names_release(&self.names);
    }
    return merged;
}

static yprof_query *regroup(const yprof_query *query, yprof_query *merged, yprof_error *error)
{
    const diff_details *details = query->details;
    const size_t count = details->key_count;
    const aggregate_kind kind = details->additive ? AGGREGATE_SUM : AGGREGATE_MAX;
    const aggregate values[] = {{"old", kind, count + OLD},
                                {"new", kind, count + NEW},
                                {"in old", AGGREGATE_MAX, count + SIDES + OLD},
                                {"in new", AGGREGATE_MAX, count + SIDES + NEW}};
    size_t *keys = YPROF_NEW(size_t, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = i;
    yprof_query *groups =
        query_group(merged, &(grouping_request){keys, count, values, YPROF_COUNT(values)}, error);
    free(keys);
    return query_replace(merged, groups);
}

/* Turns the last two columns from the sides that a row is in, to its delta and magnitude. */
static void subtract(const yprof_query *query, result *rows)
{
    const diff_details *details = query->details;
    const bool floats = column_of(query, details->key_count)->type == YPROF_FLOAT;
    yprof_cell **values = rows->columns + details->key_count;
    for (size_t i = 0; i < rows->rows; i++) {
        for (size_t side = 0; side < SIDES; side++)
            if (details->additive && values[SIDES + side][i] != true)
                values[side][i] = 0;
        const yprof_cell old = values[OLD][i];
        const yprof_cell new = values[NEW][i];
        yprof_cell delta = YPROF_NIL;
        if (old != YPROF_NIL && new != YPROF_NIL)
            delta = floats ? yprof_float_cell(yprof_cell_float(new) - yprof_cell_float(old))
                           : (yprof_cell)((uint64_t) new - (uint64_t)old);
        values[DELTA][i] = delta;
        delta = floats ? float_order(delta) : delta;
        values[MAGNITUDE][i] = delta == YPROF_NIL ? delta : llabs(delta);
    }
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    (void)wanted;
    const size_t columns = ((const diff_details *)query->details)->key_count + VALUE_COLUMNS;
    yprof_query *groups = merge_sides(query, error);
    groups = groups ? regroup(query, groups, error) : NULL;
    const bool ok = groups && query_result(groups, NO_COLUMN, error);
    if (ok) {
        rows->rows = groups->computed->rows;
        for (size_t i = 0; i < columns; i++) {
            rows->columns[i] = groups->computed->columns[i];
            groups->computed->columns[i] = NULL;
        }
        subtract(query, rows);
    }
    query_release(groups);
    return ok;
}

static void release(void *details)
{
    diff_details *self = details;
    free(self->columns[OLD]);
    free(self->columns[NEW]);
}

/* The keys of groups; in other rows, the text and stacks. Lines and addresses never match. */
static bool is_key(const yprof_query *query, size_t index)
{
    const query_column *column = &query->columns.items[index];
    if (column->is.unit == YPROF_UNIT_ADDRESS || strcmp(column->is.name, "line") == 0)
        return false;
    if (query->columns.items[0].key)
        return column->key && !column->internal;
    return !column->derive && (column->is.type == YPROF_STRING || column->is.type == YPROF_STACK);
}

/* Adds a column of the new side, with the one that has its name on the old side. */
static bool pair_column(yprof_query *query, size_t column, yprof_error *error)
{
    const diff_details *details = query->details;
    const yprof_column *is = column_of(query->input, column);
    size_t *old = &details->columns[OLD][details->key_count];
    details->columns[NEW][details->key_count] = column;
    if (!query_column_named(query->other, is->name, old, error))
        return yprof_blame(error, "the old side");
    return column_of(query->other, *old)->type == is->type ||
           yprof_fail(error, "column \"%s\" has another type on the old side", is->name);
}

yprof_query *query_diff(yprof_query *input, yprof_query *old, size_t column, yprof_error *error)
{
    static const query_kind diff_kind = {.compute = compute, .release = release};
    if (input->heap || old->heap) {
        yprof_fail(error, "group both sides first, as in group(\"site\")");
        return NULL;
    }
    yprof_query *query = query_from(&diff_kind, input, sizeof(diff_details));
    diff_details *details = query->details;
    query->other = query_retain(old);
    for (size_t side = 0; side < SIDES; side++)
        details->columns[side] = YPROF_NEW(size_t, input->columns.count + 1);
    for (size_t i = 0; i < input->columns.count; i++) {
        if (!is_key(input, i))
            continue;
        if (!pair_column(query, i, error))
            return query_replace(query, NULL);
        query_add(query, (query_column){*column_of(input, i), .key = true}, true);
        details->key_count++;
    }
    if (!pair_column(query, column, error))
        return query_replace(query, NULL);

    static const char *const names[] = {"old", "new", "delta"};
    yprof_column value = *column_of(input, column);
    details->additive = value.flags & YPROF_AMOUNT;
    value.type = value.type == YPROF_FLOAT ? YPROF_FLOAT : YPROF_INT;
    for (size_t i = 0; i < YPROF_COUNT(names); i++) {
        value.name = names[i];
        query_add(query, (query_column){value}, true);
    }
    const size_t magnitude =
        query_add(query, (query_column){{"magnitude"}, .internal = true}, false);
    for (size_t i = 0; i < details->key_count; i++)
        query_expand(query, i, false);
    return query_replace(query, query_top(query, SIZE_MAX, magnitude));
}
