/* The frame and the span that enclose a row. */
#include "query/scan.h"

static yprof_query *open_spans(dataset *data, const stored_table *table, interval_columns *columns,
                               yprof_error *error)
{
    (void)error;
    yprof_query *spans = scan_table(data, table);
    const yprof_column *label = yprof_flagged_column(&table->info, YPROF_LABEL);
    *columns = (interval_columns){
        query_find_typed(spans, "time", YPROF_INT), query_find_typed(spans, "duration", YPROF_INT),
        query_find_type(spans, YPROF_THREAD), query_find_typed(spans, "id", YPROF_INT),
        label ? query_find_typed(spans, label->name, YPROF_STRING) : NO_COLUMN};
    if (columns->scope == NO_COLUMN) /* a span without a thread encloses nothing */
        columns->start = NO_COLUMN;
    return spans;
}

static yprof_query *open_frames(dataset *data, const stored_table *table, interval_columns *columns,
                                yprof_error *error)
{
    yprof_query *frames = scan_frames(data, table, error);
    return frames ? frame_intervals(frames, columns) : NULL;
}

static bool look_up(interval_index *index, const interval_lookup *lookup, yprof_cell *cells,
                    yprof_error *error)
{
    trace_lock(lookup->data->source);
    const bool ok = interval_index_find(index, lookup, cells, error);
    trace_unlock(lookup->data->source);
    return ok;
}

bool derive_frame(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    dataset *data = batch->data;
    for (size_t i = 0; i < batch->rows; i++) {
        const yprof_cell thread = batch->from[1][i];
        cells[i] =
            thread == YPROF_NIL ? YPROF_NIL : data->source->threads.items[thread].image + 1LL;
    }
    const interval_lookup lookup = {data,
                                    trace_table_in_role(data->source, YPROF_TABLE_FRAMES),
                                    open_frames,
                                    .scopes = cells,
                                    .times = batch->from[0],
                                    .count = batch->rows,
                                    .shared = true,
                                    .scattered = batch->scattered};
    return look_up(&data->frames, &lookup, cells, error);
}

bool derive_span(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    dataset *data = batch->data;
    const interval_lookup lookup = {data,
                                    trace_table_in_role(data->source, YPROF_TABLE_SPANS),
                                    open_spans,
                                    .scopes = batch->from[1],
                                    .times = batch->from[0],
                                    .count = batch->rows,
                                    .names = batch->variant == SPAN_NAME,
                                    .scattered = batch->scattered};
    return look_up(&data->spans, &lookup, cells, error);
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
