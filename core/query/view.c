/* Nodes that compute nothing: other columns of the same rows, a run of them, or given rows. */
#include "query/omitted.h"
#include "query/verbs.h"

static bool step_view(yprof_cursor *cursor, yprof_error *error)
{
    const bool ok = cursor_step(cursor->input, error);
    cursor->rows = cursor->input->rows;
    return ok;
}

static const yprof_cell *fetch_view(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    return cursor_cells(cursor->input, column, error);
}

static bool pick_view(yprof_cursor *cursor, size_t column, const row_index *rows, size_t count,
                      yprof_cell *cells, yprof_error *error)
{
    return cursor_pick(cursor->input, column, rows, count, cells, error);
}

static const query_kind view_kind = {
    .step = step_view, .fetch = fetch_view, .pick = pick_view, .bounds = input_bounds};

yprof_query *query_view(yprof_query *input)
{
    return query_like(&view_kind, input, 0);
}

bool query_is_view(const yprof_query *query)
{
    return query->kind == &view_kind;
}

yprof_query *query_columns(yprof_query *input, const size_t *columns, size_t count)
{
    yprof_query *query = query_view(input);
    query->shown.count = 0;
    YPROF_EXTEND(&query->shown, columns, count);
    return query;
}

typedef struct slice {
    uint64_t first, end;
} slice;

typedef struct slice_scan {
    uint64_t passed; /* rows of the input, to the end of its batch */
    size_t offset;
} slice_scan;

static read_mode needs_every_row(yprof_cursor *cursor)
{
    return (read_mode){.ordered = true, .reader = cursor->mode.reader};
}

static bool step_slice(yprof_cursor *cursor, yprof_error *error)
{
    const slice *wanted = cursor->query->details;
    slice_scan *scan = cursor->state;
    while (cursor->rows == 0 && scan->passed < wanted->end) {
        if (!cursor_step(cursor->input, error))
            return false;
        if (cursor->input->rows == 0)
            break;
        const uint64_t first = YPROF_MAX(scan->passed, wanted->first);
        scan->offset = first - scan->passed;
        scan->passed += cursor->input->rows;
        if (first < scan->passed)
            cursor->rows = YPROF_MIN(scan->passed, wanted->end) - first;
    }
    return true;
}

static const yprof_cell *fetch_slice(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    const yprof_cell *cells = cursor_cells(cursor->input, column, error);
    return cells ? cells + ((const slice_scan *)cursor->state)->offset : NULL;
}

static const query_kind slice_kind = {.state_size = sizeof(slice_scan),
                                      .needs = needs_every_row,
                                      .step = step_slice,
                                      .fetch = fetch_slice,
                                      .bounds = input_bounds};

yprof_query *query_slice(yprof_query *input, uint64_t skipped, uint64_t count)
{
    yprof_query *query = query_like(&slice_kind, input, sizeof(slice));
    *(slice *)query->details = (slice){skipped, skipped + count};
    return query;
}

bool query_is_slice(const yprof_query *query)
{
    return query->kind == &slice_kind;
}

static bool count_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    (void)error;
    *(uint64_t *)context += cursor->rows;
    return true;
}

bool query_row_count(const yprof_query *query, uint64_t *rows, yprof_error *error)
{
    *rows = 0;
    return query_scan(query, (read_mode){0}, count_batch, rows, error);
}

yprof_query *query_literal(dataset *data, const yprof_column *columns, size_t column_count,
                           size_t rows)
{
    static const query_kind literal_kind = {0};
    yprof_query *query = query_new(&literal_kind, data, 0);
    for (size_t i = 0; i < column_count; i++) {
        const bool internal = columns[i].type == YPROF_THREAD;
        query_add(query, (query_column){columns[i], .internal = internal}, !internal);
    }
    for (size_t i = 0; i < column_count; i++)
        query_expand(query, i, columns[i].type == YPROF_THREAD);
    *query->computed = (result){rows, YPROF_NEW(yprof_cell *, query->columns.count)};
    for (size_t i = 0; i < column_count; i++)
        query->computed->columns[i] = YPROF_NEW(yprof_cell, rows);
    return query;
}
