/* `group`, which every scalar and histogram also goes through. */
#include "query/accumulator.h"
#include "query/group_stream.h"
#include "query/parallel_scan.h"
#include "query/scan.h"

/* The columns are the keys, then the aggregates. */
typedef struct group_details {
    YPROF_ARRAY(size_t) keys;
    YPROF_ARRAY(aggregate) aggregates;
    bool lenient;
} group_details;

typedef struct group_run {
    const yprof_query *query;
    const bool *wanted;
    read_mode mode;
    grouping keys;
    YPROF_ARRAY(accumulator) accumulators;
    bool replays;
    bool has_rows;
    sweep replay;
} group_run;

static bool is_peak(const aggregate *asked)
{
    return asked->kind == AGGREGATE_PEAK_BYTES || asked->kind == AGGREGATE_PEAK_BLOCKS;
}

static void replay_peaks(void *context, const change *changes, size_t count)
{
    const group_run *run = context;
    YPROF_EACH (each, &run->accumulators)
        if (is_peak(&each->asked))
            accumulator_replay(each, changes, count);
}

static bool add_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    group_run *run = context;
    accumulator_batch batch = {cursor, &run->keys};
    run->has_rows = true;
    if (!grouping_assign(&run->keys, cursor, error) ||
        !cursor_weights(cursor, &batch.weights, error))
        return false;
    /* The count is first, and a sum may have counted the rows on its way. */
    for (size_t i = run->accumulators.count; i--;)
        if (!accumulator_add(&run->accumulators.items[i], &batch, error))
            return false;
    return !run->replays ||
           sweep_batch(&run->replay, cursor, run->keys.groups, replay_peaks, run, error);
}

static read_mode start_accumulators(group_run *run, const yprof_query *query, const bool *wanted)
{
    const group_details *details = query->details;
    bool only_totals = true;
    for (size_t i = 0; i < details->aggregates.count; i++) {
        const aggregate *asked = &details->aggregates.items[i];
        if (!wanted[details->keys.count + i])
            continue;
        const bool floats = asked->column != NO_COLUMN &&
                            column_of(query->input, asked->column)->type == YPROF_FLOAT;
        YPROF_PUSH(&run->accumulators, {*asked, floats, details->lenient});
        accumulator_grow(&YPROF_LAST(&run->accumulators), run->keys.count);
        run->replays |= is_peak(asked);
        only_totals &= asked->kind == AGGREGATE_COUNT ||
                       (asked->kind == AGGREGATE_SUM && asked->column == HEAP_BYTES);
    }
    if (!only_totals || !query->input->heap)
        return (read_mode){0};
    return plan_read_mode(query->input, details->keys.items, details->keys.count);
}

static yprof_cell *in_order(const yprof_cell *values, const uint32_t *order, size_t count)
{
    yprof_cell *cells = new_cells(count);
    for (size_t i = 0; i < count; i++)
        cells[i] = values[order[i]];
    return cells;
}

static void finish_accumulator(const group_run *run, accumulator *self)
{
    const stored_heap *heap = run->keys.query->heap;
    accumulator_finish(self);
    YPROF_EACH (value, &self->values) {
        if (self->asked.kind == AGGREGATE_SUM && !run->has_rows)
            *value = 0;
        else if (self->asked.kind == AGGREGATE_PEAK_BYTES && heap->info.flags & YPROF_HEAP_NO_SIZES)
            *value = YPROF_NIL;
        else
            break;
    }
}

static bool fill_rows(group_run *run, const group_details *details, const bool *wanted,
                      result *rows, yprof_error *error)
{
    uint32_t *order = grouping_order(&run->keys, error);
    if (!order)
        return false;
    rows->rows = run->keys.count;
    size_t column = 0;
    for (; column < details->keys.count; column++)
        if (wanted[column])
            rows->columns[column] =
                in_order(grouping_values(&run->keys, column), order, rows->rows);
    YPROF_EACH (each, &run->accumulators) {
        while (!wanted[column])
            column++;
        finish_accumulator(run, each);
        rows->columns[column++] = in_order(each->values.items, order, rows->rows);
        accumulator_release(each);
    }
    free(order);
    return true;
}

static const query_kind group_kind;

/* Aggregates take their rows in any order. */
static yprof_query *unordered_input(const yprof_query *query, yprof_error *error)
{
    yprof_query *input = query->input;
    if (input->kind != &group_kind)
        return query_retain(input);
    const group_details *inner = input->details;
    const grouping_request request = {inner->keys.items, inner->keys.count, inner->aggregates.items,
                                      inner->aggregates.count, .lenient = inner->lenient};
    return group_stream(input, &request, error);
}

static group_run start_run(const yprof_query *query, const yprof_query *input, const bool *wanted)
{
    const group_details *details = query->details;
    group_run run = {query, wanted,
                     .keys = grouping_new(input, details->keys.items, details->keys.count)};
    run.mode = start_accumulators(&run, query, wanted);
    return run;
}

/* Fills in the rows if the scan went well, and releases the run in any case. */
static bool finish_run(group_run *run, bool scanned, result *rows, yprof_error *error)
{
    sweep_release(&run->replay);
    const bool ok = scanned &&
                    accumulator_percentiles(run->accumulators.items, run->accumulators.count,
                                            &run->keys, error) &&
                    fill_rows(run, run->query->details, run->wanted, rows, error);
    YPROF_EACH (each, &run->accumulators)
        accumulator_release(each);
    YPROF_RELEASE(&run->accumulators);
    grouping_release(&run->keys);
    return ok;
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    yprof_query *input = unordered_input(query, error);
    if (!input)
        return false;
    group_run run = start_run(query, input, wanted);
    const bool ok =
        finish_run(&run, query_scan(input, run.mode, add_batch, &run, error), rows, error);
    query_release(input);
    return ok;
}

/* The grouping of blocks that a query starts from, if it has yet to run. */
static const yprof_query *pending_group(const yprof_query *query)
{
    for (; query && !query->computed->columns; query = query->input)
        if (query->kind == &group_kind && can_scan_in_parallel(query->input, (read_mode){0}))
            return query;
    return NULL;
}

/* Computes the first of the groupings, with all others of its heap, and sets those to NULL. */
static bool compute_together(const yprof_query **groups, size_t count, yprof_error *error)
{
    const stored_heap *heap = groups[0]->input->heap;
    group_run *runs = YPROF_NEW(group_run, count);
    scan_job *jobs = YPROF_NEW(scan_job, count);
    size_t started = 0;
    size_t job_count = 0;
    bool ok = true;
    for (size_t i = 0; i < count; i++) {
        const yprof_query *query = groups[i];
        if (!query || query->input->heap != heap)
            continue;
        for (size_t same = i; same < count; same++)
            groups[same] = groups[same] == query ? NULL : groups[same];
        group_run *run = &runs[started++];
        *run = start_run(query, query->input, query_wanted_columns(query, NO_COLUMN));
        if (run->mode.totals)
            ok = ok && query_scan(query->input, run->mode, add_batch, run, error);
        else
            jobs[job_count++] = (scan_job){query->input, add_batch, run};
    }
    ok = ok && (job_count == 0 || parallel_scan(jobs, job_count, error));
    for (group_run *run = runs; run < runs + started; run++) {
        result rows = {.columns = YPROF_NEW(yprof_cell *, run->query->columns.count)};
        ok = finish_run(run, ok, &rows, error);
        ok = query_keep_result(run->query, rows, ok, error);
        free((void *)run->wanted);
    }
    free(jobs);
    free(runs);
    return ok;
}

bool query_compute_groups(yprof_query *const *queries, size_t count, yprof_error *error)
{
    const yprof_query **groups = YPROF_NEW(const yprof_query *, count);
    for (size_t i = 0; i < count; i++)
        groups[i] = pending_group(queries[i]);
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = !groups[i] || compute_together(groups + i, count - i, error);
    free(groups);
    return ok;
}

static void release(void *details)
{
    group_details *self = details;
    YPROF_RELEASE(&self->keys);
    YPROF_RELEASE(&self->aggregates);
}

static const query_kind group_kind = {.compute = compute, .release = release};

static yprof_column describe_aggregate(const yprof_query *input, const aggregate *asked)
{
    const aggregate_kind kind = asked->kind;
    if (kind == AGGREGATE_COUNT || kind == AGGREGATE_MEASURED)
        return (yprof_column){asked->name, YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT};
    if (is_peak(asked))
        return (yprof_column){asked->name, YPROF_INT,
                              kind == AGGREGATE_PEAK_BYTES ? YPROF_UNIT_BYTES : YPROF_UNIT_COUNT};
    yprof_column column = *column_of(input, asked->column);
    column.name = asked->name;
    const uint32_t weight = is_weight(&column) ? YPROF_VALUE : 0;
    column.flags = kind == AGGREGATE_SUM ? YPROF_AMOUNT | weight : 0;
    if (column.type == YPROF_BOOL && kind == AGGREGATE_SUM)
        column = (yprof_column){asked->name, YPROF_INT, YPROF_UNIT_COUNT, YPROF_AMOUNT};
    if (column.type == YPROF_BOOL && kind == AGGREGATE_MEAN)
        column.unit = YPROF_UNIT_RATIO;
    if (kind == AGGREGATE_MEAN)
        column.type = YPROF_FLOAT;
    return column;
}

static void add_aggregate(yprof_query *query, aggregate asked, bool on_request)
{
    group_details *details = query->details;
    const query_column column = {describe_aggregate(query->input, &asked),
                                 .on_request = on_request};
    asked.name = column_of(query, query_add(query, column, !on_request))->name;
    YPROF_PUSH(&details->aggregates, asked);
}

static bool is_taken(const yprof_query *query, const grouping_request *request, const char *name)
{
    for (size_t i = 0; i < request->aggregate_count; i++)
        if (strcmp(request->aggregates[i].name, name) == 0)
            return true;
    return query_find(query, name) != NO_COLUMN;
}

/* Groups of groups add up their counts. */
static void add_amounts(yprof_query *query, const grouping_request *request)
{
    const yprof_query *input = query->input;
    const size_t counted = query_find(input, "count");
    const bool sums = counted != NO_COLUMN && column_of(input, counted)->flags & YPROF_AMOUNT &&
                      column_of(input, counted)->type == YPROF_INT;
    if (!is_taken(query, request, "count"))
        add_aggregate(query,
                      sums ? (aggregate){"count", AGGREGATE_SUM, counted}
                           : (aggregate){"count", AGGREGATE_COUNT, NO_COLUMN},
                      false);
    YPROF_EACH (shown, &input->shown) {
        const query_column *column = &input->columns.items[*shown];
        const bool amount = column->is.flags & YPROF_AMOUNT && column->is.type <= YPROF_BOOL;
        if (amount && !is_taken(query, request, column->is.name))
            add_aggregate(query, (aggregate){column->is.name, AGGREGATE_SUM, *shown},
                          column->on_request && input->heap);
    }
}

static bool check_aggregate(const yprof_query *query, const aggregate *asked, yprof_error *error)
{
    if (query_find(query, asked->name) != NO_COLUMN)
        return yprof_fail(error, "\"%s\" is a key, so an aggregate needs another name",
                          asked->name);
    if (is_peak(asked))
        return query_needs_blocks(query->input, true, error);
    if (asked->kind == AGGREGATE_PERCENTILE && !(asked->percent >= 0 && asked->percent <= 100))
        return yprof_fail(error, "a percentile is from 0 to 100, not %g", asked->percent);
    return asked->column == NO_COLUMN || query_needs_number(query->input, asked->column, error);
}

yprof_query *query_group(yprof_query *input, const grouping_request *request, yprof_error *error)
{
    yprof_query *query = query_from(&group_kind, input, sizeof(group_details));
    group_details *details = query->details;
    details->lenient = request->lenient;
    for (size_t i = 0; i < request->key_count; i++) {
        query_column key = {*column_of(input, request->keys[i]), .key = true};
        key.is.flags = 0;
        if (query_find(query, key.is.name) != NO_COLUMN)
            continue;
        query_add(query, key, true);
        YPROF_PUSH(&details->keys, request->keys[i]);
    }
    if (request->with_amounts)
        add_amounts(query, request);
    for (size_t i = 0; i < request->aggregate_count; i++) {
        if (!check_aggregate(query, &request->aggregates[i], error))
            return query_replace(query, NULL);
        add_aggregate(query, request->aggregates[i], false);
    }
    for (size_t i = 0; i < details->keys.count; i++)
        query_expand(query, i, false);
    return query;
}
