/* Groups that are only aggregated again need not all be in memory at once. Where the last key rises
 * as the rows go on, as a frame's number does, each group is handed on soon after its last row.
 *
 * A series is the rows that agree in the other keys. A first scan finds, for each series and batch,
 * the lowest value of the last key that is still to come. Rows below that are grouped at once, and
 * the rest are held for a later batch. */
#include "query/group_stream.h"

#include "query/grouping.h"

enum {
    MIN_GROUPS = 4 * CHUNK_ROWS, /* fewer are cheap to keep */
    MAX_HELD_ROWS = 32 * CHUNK_ROWS,
    MAX_HELD_RUNS = 8,
    MIN_ROWS_PER_RUN = 8,
};

/* The rows of one series in one batch. */
typedef struct run {
    uint32_t series, rows;
    size_t batch;
    size_t next;         /* the series' next run, or 0 */
    cell_range keys;     /* of the last key */
    yprof_cell upcoming; /* the lowest in the series' later runs */
} run;

typedef struct stream_details {
    yprof_query *groups; /* keeps `request` alive */
    grouping_request request;
    grouping series;
    YPROF_ARRAY(run) runs;      /* in order of batches */
    YPROF_ARRAY(size_t) latest; /* by series: its latest run + 1 */
    size_t batches;
    uint64_t rows;
    cell_range keys;
    bool scattered; /* the series are too many to follow */
} stream_details;

static size_t last_key(const stream_details *self)
{
    return self->request.keys[self->request.key_count - 1];
}

/* ---- The first scan ---- */

static run *run_of(stream_details *self, uint32_t series)
{
    size_t *latest = &self->latest.items[series];
    if (!*latest || self->runs.items[*latest - 1].batch != self->batches) {
        if (*latest)
            self->runs.items[*latest - 1].next = self->runs.count;
        YPROF_PUSH(&self->runs, {series, 0, self->batches, 0, {INT64_MAX, INT64_MIN}, INT64_MAX});
        *latest = self->runs.count;
    }
    return &self->runs.items[*latest - 1];
}

static bool add_runs(void *context, yprof_cursor *cursor, yprof_error *error)
{
    stream_details *self = context;
    self->scattered |= self->runs.count > CHUNK_ROWS + self->rows / MIN_ROWS_PER_RUN;
    if (self->scattered)
        return true;
    const yprof_cell *keys = cursor_cells(cursor, last_key(self), error);
    if (!keys || !grouping_assign(&self->series, cursor, error))
        return false;
    YPROF_RESIZE(&self->latest, self->series.count);
    for (size_t i = 0; i < cursor->rows; i++) {
        run *into = run_of(self, self->series.groups[i]);
        into->rows++;
        range_widen(&into->keys, keys[i], keys[i]);
    }
    self->rows += cursor->rows;
    self->batches++;
    return true;
}

/* Sets each run's `upcoming`, and returns an upper bound on the number of groups. */
static uint64_t find_upcoming(stream_details *self)
{
    uint64_t groups = 0;
    self->keys = (cell_range){INT64_MAX, INT64_MIN};
    for (size_t i = self->runs.count; i-- > 0;) {
        run *each = &self->runs.items[i];
        const run *next = &self->runs.items[each->next];
        if (each->next)
            each->upcoming = YPROF_MIN(next->keys.min, next->upcoming);
        range_widen(&self->keys, each->keys.min, each->keys.max);
        groups += YPROF_MIN(range_width(each->keys), each->rows - 1) + 1;
    }
    return groups;
}

static bool holds_few_rows(const stream_details *self)
{
    int64_t *changes = YPROF_NEW(int64_t, self->batches);
    bool few = true;
    YPROF_EACH (each, &self->runs) {
        const run *last = each;
        for (int i = 0; i < MAX_HELD_RUNS && last->next && last->upcoming <= each->keys.max; i++)
            last = &self->runs.items[last->next];
        few &= last->upcoming > each->keys.max;
        changes[each->batch] += each->rows;
        changes[last->batch] -= each->rows;
    }
    int64_t held = 0;
    for (size_t batch = 0; batch < self->batches; batch++) {
        held += changes[batch];
        few &= held <= MAX_HELD_ROWS;
    }
    free(changes);
    return few;
}

/* The series and the last key must also fit in one cell. */
static bool is_worthwhile(stream_details *self)
{
    return !self->scattered && find_upcoming(self) >= MIN_GROUPS && self->keys.min != YPROF_NIL &&
           range_width(self->keys) < INT64_MAX / self->series.count && holds_few_rows(self);
}

/* ---- The stream ---- */

typedef struct stream_scan {
    size_t next_run;
    cell_array upcoming; /* by series */
    /* By column: the combined key, then what each aggregate reads, if anything. */
    cell_array *held;
    yprof_cursor *finished; /* the groups of the rows that were last released */
} stream_scan;

static size_t source_of(const stream_details *self, size_t column)
{
    return column == 0 ? last_key(self) : self->request.aggregates[column - 1].column;
}

/* The groups of the rows that were not held, by their combined key. */
static yprof_query *group_rows(const stream_details *self, yprof_query *rows, yprof_error *error)
{
    grouping_request request = self->request;
    aggregate *aggregates = YPROF_NEW(aggregate, request.aggregate_count);
    for (size_t i = 0; i < request.aggregate_count; i++) {
        aggregates[i] = request.aggregates[i];
        aggregates[i].column = aggregates[i].column == NO_COLUMN ? NO_COLUMN : i + 1;
    }
    request.keys = (const size_t[]){0};
    request.key_count = 1;
    request.aggregates = aggregates;
    yprof_query *groups = query_replace(rows, query_group(rows, &request, error));
    free(aggregates);
    return groups;
}

static yprof_query *new_rows(const stream_details *self, size_t count)
{
    const yprof_query *input = self->groups->input;
    const size_t width = self->request.aggregate_count + 1;
    yprof_column *columns = YPROF_NEW(yprof_column, width);
    for (size_t i = 0; i < width; i++)
        columns[i] = *column_of(input, source_of(self, source_of(self, i) == NO_COLUMN ? 0 : i));
    columns[0].name = "";
    yprof_query *rows = query_literal(input->data, columns, width, count);
    free(columns);
    return rows;
}

/* Adds the input's batch to the held rows, and groups all whose group is now complete. */
static bool release_rows(yprof_cursor *cursor, yprof_error *error)
{
    stream_details *self = cursor->query->details;
    stream_scan *scan = cursor->state;
    yprof_cursor *input = cursor->input;
    const size_t width = self->request.aggregate_count + 1;
    const size_t earlier = scan->held[0].count;
    if (!grouping_assign(&self->series, input, error))
        return false;
    for (size_t column = 0; column < width; column++) {
        const size_t source = source_of(self, column);
        const yprof_cell *cells = NULL;
        if (!cursor_gather(input, &source, 1, &cells, error))
            return false;
        YPROF_EXTEND(&scan->held[column], cells, cells ? input->rows : 0);
    }
    for (; scan->next_run < self->runs.count; scan->next_run++) {
        const run *each = &self->runs.items[scan->next_run];
        if (each->batch != input->steps - 1)
            break;
        scan->upcoming.items[each->series] = each->upcoming;
    }

    const size_t count = scan->held[0].count;
    const yprof_cell series_count = (yprof_cell)self->series.count;
    yprof_cell *keys = scan->held[0].items;
    bool *complete = YPROF_NEW(bool, count);
    for (size_t i = 0; i < count; i++) {
        if (i < earlier) {
            complete[i] = keys[i] / series_count + self->keys.min <
                          scan->upcoming.items[keys[i] % series_count];
        } else {
            const uint32_t series = self->series.groups[i - earlier];
            complete[i] = keys[i] < scan->upcoming.items[series];
            keys[i] = (keys[i] - self->keys.min) * series_count + series;
        }
    }
    yprof_query *rows = new_rows(self, count);
    for (size_t column = 0; column < width; column++) {
        cell_array *held = &scan->held[column];
        yprof_cell *released = rows->computed->columns[column];
        size_t kept = 0;
        for (size_t i = 0, end = held->count; i < end; i++)
            *(complete[i] ? released++ : &held->items[kept++]) = held->items[i];
        held->count = kept;
    }
    free(complete);
    rows->computed->rows = count - scan->held[0].count;

    yprof_query *groups = group_rows(self, rows, error);
    scan->finished = groups ? cursor_start(groups, (read_mode){0}) : NULL;
    query_release(groups);
    return groups != NULL;
}

static bool step(yprof_cursor *cursor, yprof_error *error)
{
    const stream_details *self = cursor->query->details;
    stream_scan *scan = cursor->state;
    if (!scan->held) {
        scan->held = YPROF_NEW(cell_array, self->request.aggregate_count + 1);
        YPROF_RESIZE(&scan->upcoming, self->series.count);
    }
    for (;;) {
        if (scan->finished && !cursor_step(scan->finished, error))
            return false;
        cursor->rows = scan->finished ? scan->finished->rows : 0;
        if (cursor->rows > 0)
            return true;
        cursor_close(scan->finished);
        scan->finished = NULL;
        if (!cursor_step(cursor->input, error))
            return false;
        if (cursor->input->rows == 0)
            return true;
        if (!release_rows(cursor, error))
            return false;
    }
}

static const yprof_cell *fetch(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    const stream_details *self = cursor->query->details;
    yprof_cursor *finished = ((stream_scan *)cursor->state)->finished;
    const size_t last = self->request.key_count - 1;
    if (column > last)
        return cursor_cells(finished, column - last, error);
    const yprof_cell *keys = cursor_cells(finished, 0, error);
    const yprof_cell series_count = (yprof_cell)self->series.count;
    const yprof_cell *values = column < last ? grouping_values(&self->series, column) : NULL;
    yprof_cell *cells = cursor_buffer(cursor, column);
    for (size_t i = 0; keys && i < cursor->rows; i++)
        cells[i] =
            values ? values[keys[i] % series_count] : keys[i] / series_count + self->keys.min;
    return keys ? cells : NULL;
}

static void stop(yprof_cursor *cursor)
{
    const stream_details *self = cursor->query->details;
    stream_scan *scan = cursor->state;
    for (size_t i = 0; scan->held && i <= self->request.aggregate_count; i++)
        YPROF_RELEASE(&scan->held[i]);
    free(scan->held);
    YPROF_RELEASE(&scan->upcoming);
    cursor_close(scan->finished);
}

static void release(void *details)
{
    stream_details *self = details;
    grouping_release(&self->series);
    YPROF_RELEASE(&self->runs);
    YPROF_RELEASE(&self->latest);
    query_release(self->groups);
}

yprof_query *group_stream(yprof_query *groups, const grouping_request *request, yprof_error *error)
{
    static const query_kind stream_kind = {.state_size = sizeof(stream_scan),
                                           .step = step,
                                           .fetch = fetch,
                                           .stop = stop,
                                           .release = release};
    yprof_query *input = groups->input;
    if (groups->computed->columns || input->heap || request->key_count == 0 ||
        column_of(input, request->keys[request->key_count - 1])->type != YPROF_INT)
        return query_retain(groups);

    yprof_query *stream = query_like(&stream_kind, groups, sizeof(stream_details));
    stream_details *self = stream->details;
    *self = (stream_details){groups, *request,
                             grouping_new(input, request->keys, request->key_count - 1)};
    stream->input = query_retain(input); /* `self` has taken over the reference to `groups` */
    if (!query_scan(input, (read_mode){0}, add_runs, self, error))
        return query_replace(stream, NULL);
    return is_worthwhile(self) ? stream : query_replace(stream, query_retain(groups));
}
