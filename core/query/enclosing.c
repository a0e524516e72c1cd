/* The frame and the span that enclose a row. */
#include "query/scan.h"

static bool read_span_intervals(intervals *into, yprof_query *spans, yprof_error *error)
{
    const yprof_column *label = yprof_flagged_column(spans->roles, YPROF_LABEL);
    const interval_columns columns = {
        query_find_typed(spans, "time", YPROF_INT), query_find_typed(spans, "duration", YPROF_INT),
        query_find_type(spans, YPROF_THREAD), query_find_typed(spans, "id", YPROF_INT),
        label ? query_find_typed(spans, label->name, YPROF_STRING) : NO_COLUMN};
    return columns.scope == NO_COLUMN || intervals_read(into, spans, columns, error);
}

static bool load_intervals(dataset *data, yprof_table_role role, intervals *into,
                           bool (*read)(intervals *, yprof_query *, yprof_error *),
                           yprof_error *error)
{
    const stored_table *stored = into->ready ? NULL : trace_table_in_role(data->source, role);
    if (!stored)
        return true;
    yprof_query *table = dataset_table(data, stored->name, error);
    const bool ok = table && read(into, table, error);
    query_release(table);
    return ok;
}

bool derive_frame(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    dataset *data = batch->data;
    if (!load_intervals(data, YPROF_TABLE_FRAMES, &data->frames, read_frame_intervals, error))
        return false;
    size_t hint = 0;
    for (size_t i = 0; i < batch->rows; i++) {
        const yprof_cell thread = batch->from[1][i];
        const yprof_cell image =
            thread == YPROF_NIL ? YPROF_NIL : data->source->threads.items[thread].image + 1LL;
        const interval *frame =
            intervals_find_shared(&data->frames, image, batch->from[0][i], &hint);
        cells[i] = frame ? frame->id : YPROF_NIL;
    }
    return true;
}

bool derive_span(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    dataset *data = batch->data;
    if (!load_intervals(data, YPROF_TABLE_SPANS, &data->spans, read_span_intervals, error))
        return false;
    size_t hint = 0;
    for (size_t i = 0; i < batch->rows; i++) {
        const interval *span =
            intervals_find(&data->spans, batch->from[1][i], batch->from[0][i], &hint);
        if (span)
            cells[i] = batch->variant == SPAN_ID ? span->id : span->name;
        else
            cells[i] = YPROF_NIL;
    }
    return true;
}

/* Rows with a stack always show these columns, and other rows do if the trace has frames or spans.
 * Frames and passes hide `span`, which is only the span at their start. */
static bool is_shown(const stored_table *table, yprof_table_role enclosing)
{
    const yprof_table_role role = table->info.role;
    if (enclosing == YPROF_TABLE_SPANS &&
        (role == YPROF_TABLE_FRAMES || role == YPROF_TABLE_PASSES))
        return false;
    return yprof_stack_column(&table->info) || trace_table_in_role(table->owner, enclosing);
}

yprof_query *add_enclosing_columns(yprof_query *rows, const stored_table *table)
{
    static const query_column columns[] = {
        {{"frame"}, .derive = derive_frame},
        {{"span", YPROF_STRING}, .derive = derive_span, .variant = SPAN_NAME},
        {{"span_id"}, .derive = derive_span, .variant = SPAN_ID},
    };
    const yprof_column *time = yprof_time_column(&table->info);
    const size_t thread = query_find_type(rows, YPROF_THREAD);
    if (!time || thread == NO_COLUMN)
        return query_retain(rows);
    yprof_query *query = query_view(rows);
    for (size_t i = 0; i < YPROF_COUNT(columns); i++) {
        query_column added = columns[i];
        const yprof_table_role role =
            added.derive == derive_frame ? YPROF_TABLE_FRAMES : YPROF_TABLE_SPANS;
        if (role == table->info.role || query_find(query, added.is.name) != NO_COLUMN)
            continue;
        added.from[0] = query_find(query, time->name);
        added.from[1] = thread;
        added.from_count = 2;
        query_add(query, added, is_shown(table, role));
    }
    return query;
}
