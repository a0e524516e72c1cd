#include <stdatomic.h>

#include "query/parallel_scan.h"
#include "trace/vectors.h"

static atomic_bool interrupt_requested;

void query_interrupt(bool interrupted)
{
    interrupt_requested = interrupted;
}

bool query_check_interrupt(yprof_error *error)
{
    return !interrupt_requested || yprof_fail(error, "interrupted");
}

size_t query_count_memory(size_t bytes)
{
    static _Thread_local size_t total;
    return total += bytes;
}

bool query_keep_result(const yprof_query *query, result fresh, bool ok, yprof_error *error)
{
    const size_t count = query->columns.count;
    result *kept = query->computed;
    for (size_t i = 0; i < count; i++)
        query_count_memory(fresh.columns[i] ? fresh.rows * sizeof(yprof_cell) : 0);
    if (ok && !kept->columns) {
        *kept = fresh;
        return true;
    }
    if (ok && fresh.rows != kept->rows)
        ok = yprof_fail(error, "name wrappers before the queries that they change");
    for (size_t i = 0; i < count; i++) {
        if (ok && !kept->columns[i])
            kept->columns[i] = fresh.columns[i];
        else
            free(fresh.columns[i]);
    }
    free(fresh.columns);
    return ok;
}

bool *query_wanted_columns(const yprof_query *query, size_t column)
{
    bool *wanted = YPROF_NEW(bool, query->columns.count);
    for (size_t i = 0; i < query->columns.count; i++) {
        const query_column *each = &query->columns.items[i];
        wanted[i] =
            i == column || (!query->computed->columns && !each->derive && !each->on_request);
    }
    return wanted;
}

const result *query_result(const yprof_query *query, size_t column, yprof_error *error)
{
    if (query->computed->columns && (column == NO_COLUMN || query->computed->columns[column]))
        return query->computed;
    bool *wanted = query_wanted_columns(query, column);
    result fresh = {.columns = YPROF_NEW(yprof_cell *, query->columns.count)};
    const bool ok = query->kind->compute(query, wanted, &fresh, error);
    free(wanted);
    return query_keep_result(query, fresh, ok, error) ? query->computed : NULL;
}

yprof_cursor *cursor_start(const yprof_query *query, read_mode mode)
{
    yprof_cursor *cursor = YPROF_NEW(yprof_cursor, 1);
    *cursor = (yprof_cursor){.query = query_retain((yprof_query *)query),
                             .mode = mode,
                             .state = yprof_zeroed(1, query->kind->state_size),
                             .slots = YPROF_NEW(cursor_slot, query->columns.count)};
    if (query->input && query->kind->step)
        cursor->input =
            cursor_start(query->input, query->kind->needs ? query->kind->needs(cursor) : mode);
    return cursor;
}

void cursor_close(yprof_cursor *cursor)
{
    while (cursor) {
        yprof_cursor *input = cursor->input;
        if (cursor->query->kind->stop)
            cursor->query->kind->stop(cursor);
        for (size_t i = 0; i < cursor->query->columns.count; i++)
            free(cursor->slots[i].buffer);
        free(cursor->slots);
        free(cursor->state);
        free(cursor->batch_columns);
        free(cursor->batch_cells);
        query_release(cursor->query);
        free(cursor);
        cursor = input;
    }
}

static bool step_computed(yprof_cursor *cursor, yprof_error *error)
{
    const result *all = query_result(cursor->query, NO_COLUMN, error);
    if (all && cursor->steps < chunk_count(all->rows))
        cursor->rows = chunk_rows(all->rows, cursor->steps);
    return all != NULL;
}

bool cursor_step(yprof_cursor *cursor, yprof_error *error)
{
    const query_kind *kind = cursor->query->kind;
    for (size_t i = 0; i < cursor->query->columns.count; i++)
        cursor->slots[i].cells = NULL;
    cursor->rows = 0;
    if (!query_check_interrupt(error) || !(kind->step ? kind->step : step_computed)(cursor, error))
        return false;
    cursor->steps += cursor->rows > 0;
    return true;
}

yprof_cell *cursor_buffer(yprof_cursor *cursor, size_t column)
{
    cursor_slot *slot = &cursor->slots[column];
    if (!slot->buffer)
        slot->buffer = new_cells(CHUNK_ROWS);
    return slot->buffer;
}

const yprof_cell *cursor_constant(yprof_cursor *cursor, size_t column, yprof_cell value)
{
    yprof_cell *cells = cursor_buffer(cursor, column);
    fill_cells(cells, cursor->rows, value);
    return cells;
}

static const yprof_cell *fetch_derived(yprof_cursor *cursor, size_t index, yprof_error *error)
{
    const query_column *column = &cursor->query->columns.items[index];
    derivation batch = {.data = cursor->query->data,
                        .rows = cursor->rows,
                        .variant = column->variant,
                        .scattered = cursor->query->reordered && cursor->steps > 1};
    yprof_cell *cells = cursor_buffer(cursor, index);
    const bool ok = cursor_gather(cursor, column->from, column->from_count, batch.from, error) &&
                    column->derive(&batch, cells, error);
    return ok ? cells : NULL;
}

static const yprof_cell *fetch_computed(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    const result *all = query_result(cursor->query, column, error);
    return all ? all->columns[column] + (cursor->steps - 1) * CHUNK_ROWS : NULL;
}

const yprof_cell *cursor_cells(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    const yprof_query *query = cursor->query;
    cursor_slot *slot = &cursor->slots[column];
    slot->asked_for = true;
    if (slot->cells)
        return slot->cells;
    if (query->columns.items[column].derive)
        slot->cells = fetch_derived(cursor, column, error);
    else if (query->kind->fetch)
        slot->cells = query->kind->fetch(cursor, column, error);
    else
        slot->cells = fetch_computed(cursor, column, error);
    return slot->cells;
}

bool pick_from_all(yprof_cursor *cursor, size_t column, const row_index *rows, size_t count,
                   yprof_cell *cells, yprof_error *error)
{
    const yprof_cell *all = cursor_cells(cursor, column, error);
    for (size_t i = 0; all && i < count; i++)
        cells[i] = all[rows[i]];
    return all;
}

bool cursor_pick(yprof_cursor *cursor, size_t column, const row_index *rows, size_t count,
                 yprof_cell *cells, yprof_error *error)
{
    enum { FEW_ROWS = CHUNK_ROWS / 16 };
    const query_column *asked = &cursor->query->columns.items[column];
    const query_kind *kind = cursor->query->kind;
    const bool pays = kind->pick && asked->is.type == YPROF_STRING && !asked->derive &&
                      !cursor->slots[column].cells && count <= FEW_ROWS;
    return (pays ? kind->pick : pick_from_all)(cursor, column, rows, count, cells, error);
}

bool cursor_gather(yprof_cursor *cursor, const size_t *columns, size_t count,
                   const yprof_cell **cells, yprof_error *error)
{
    for (size_t i = 0; i < count; i++) {
        cells[i] = columns[i] == NO_COLUMN ? NULL : cursor_cells(cursor, columns[i], error);
        if (!cells[i] && columns[i] != NO_COLUMN)
            return false;
    }
    return true;
}

bool cursor_bounds(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error)
{
    const query_column *asked = &cursor->query->columns.items[column];
    *range = (cell_range){YPROF_NIL + 1, INT64_MAX};
    if (asked->derive || asked->is.type == YPROF_FLOAT || !cursor->query->kind->bounds)
        return true;
    return cursor->query->kind->bounds(cursor, column, range, error);
}

bool input_bounds(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error)
{
    return cursor_bounds(cursor->input, column, range, error);
}

bool cursor_weights(yprof_cursor *cursor, const yprof_cell **weights, yprof_error *error)
{
    cell_range range = {1, 1};
    *weights = NULL;
    if (cursor->query->heap && !cursor_bounds(cursor, HEAP_WEIGHT, &range, error))
        return false;
    if (range.max == 1)
        return true;
    *weights = cursor_cells(cursor, HEAP_WEIGHT, error);
    return *weights != NULL;
}

bool query_scan(const yprof_query *query, read_mode mode, batch_visitor *visit, void *context,
                yprof_error *error)
{
    if (can_scan_in_parallel(query, mode))
        return parallel_scan(&(scan_job){query, visit, context}, 1, error);
    yprof_cursor *cursor = cursor_start(query, mode);
    bool ok = cursor_step(cursor, error);
    while (ok && cursor->rows > 0)
        ok = visit(context, cursor, error) && cursor_step(cursor, error);
    cursor_close(cursor);
    return ok;
}

yprof_cursor *cursor_open(const yprof_query *query, yprof_error *error)
{
    if (!query_check_interrupt(error))
        return NULL;
    const size_t count = query->shown.count;
    yprof_cursor *cursor = cursor_start(query, (read_mode){.ordered = true, .reader = query});
    cursor->batch_columns = YPROF_NEW(yprof_column, count);
    cursor->batch_cells = YPROF_NEW(const yprof_cell *, count);
    for (size_t i = 0; i < count; i++)
        cursor->batch_columns[i] = *column_of(query, query->shown.items[i]);
    cursor->batch = (yprof_batch){.table = query->table,
                                  .heap = query->heap ? query->heap->info.name : NULL,
                                  .names = query->data->names,
                                  .columns = cursor->batch_columns,
                                  .column_count = count,
                                  .cells = cursor->batch_cells};
    return cursor;
}

const yprof_batch *cursor_next(yprof_cursor *cursor, yprof_error *error)
{
    return cursor_skip(cursor, 0, error);
}

const yprof_batch *cursor_skip(yprof_cursor *cursor, uint64_t skipped, yprof_error *error)
{
    static const yprof_cell no_rows[1];
    const yprof_query *query = cursor->query;
    if (!cursor_step(cursor, error))
        return NULL;
    cursor->batch.rows = cursor->rows;
    for (size_t i = 0; i < query->shown.count; i++)
        cursor->batch_cells[i] = no_rows;
    if (cursor->rows > skipped &&
        !cursor_gather(cursor, query->shown.items, query->shown.count, cursor->batch_cells, error))
        return NULL;
    return &cursor->batch;
}
