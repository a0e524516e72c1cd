/* A table that a source declared. Rows are stored as they were appended, so time order takes a
 * merge of the chunks, of which only those that overlap in time are open at once. */
#include "base/priority_queue.h"
#include "query/order.h"
#include "query/scan.h"

enum { MAX_IDLE_RUNS = 8 };

typedef struct table_details {
    const stored_table *table;
    size_t time; /* NO_COLUMN if it has none */
} table_details;

/* A chunk, with its rows in time order while it is open. */
typedef struct run {
    keyed_row head; /* its next row; before it is first opened, a lower bound */
    size_t chunk;
    keyed_row *rows;
    size_t taken;
    size_t last_batch; /* that it gave rows to */
} run;

/* Consecutive rows of the batch, all from one chunk. */
typedef struct segment {
    size_t chunk;
    size_t first, count;
} segment;

typedef struct table_scan {
    bool started;
    YPROF_ARRAY(run) runs; /* a priority queue */
    YPROF_ARRAY(segment) segments;
    YPROF_ARRAY(uint32_t) picked; /* each row of the batch, within its chunk */
    yprof_cell *decoded;
} table_scan;

static int compare_rows(const void *left, const void *right)
{
    const keyed_row *a = left;
    const keyed_row *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : COMPARE(a->row, b->row);
}

static int compare_segments(const void *left, const void *right)
{
    return COMPARE(((const segment *)left)->chunk, ((const segment *)right)->chunk);
}

static bool starts_earlier(const void *unused, const run *a, const run *b)
{
    (void)unused;
    return compare_rows(&a->head, &b->head) < 0;
}

/* Leaves `times` empty if no row of the chunk is within the limits; nil counts as the latest. */
static bool chunk_time_range(const table_details *details, size_t chunk, const limit *limits,
                             cell_range *times, yprof_error *error)
{
    const stored_table *table = details->table;
    for (; limits; limits = limits->next) {
        if (limits->column >= table->columns.count ||
            table->columns.items[limits->column].type == YPROF_FLOAT)
            continue;
        if (!table_range(table, chunk, limits->column, times, error))
            return false;
        if (!ranges_meet(*times, limits->range)) {
            *times = (cell_range){1, 0};
            return true;
        }
    }
    if (!table_range(table, chunk, details->time, times, error))
        return false;
    *times = (cell_range){times->min <= times->max ? times->min : INT64_MAX, INT64_MAX};
    return true;
}

static bool list_runs(table_scan *scan, const table_details *details, const limit *limits,
                      yprof_error *error)
{
    scan->started = true;
    scan->decoded = new_cells(CHUNK_ROWS);
    for (size_t chunk = 0; chunk < chunk_count(details->table->rows); chunk++) {
        cell_range times;
        if (!chunk_time_range(details, chunk, limits, &times, error))
            return false;
        if (times.min <= times.max)
            YPROF_PUSH(&scan->runs,
                       {.head = {order_key(YPROF_INT, false, times.min), chunk * CHUNK_ROWS},
                        .chunk = chunk});
    }
    if (scan->runs.count > 0)
        qsort(scan->runs.items, scan->runs.count, sizeof(run), compare_rows);
    return true;
}

static bool open_run(table_scan *scan, const table_details *details, run *self, yprof_error *error)
{
    const size_t count = chunk_rows(details->table->rows, self->chunk);
    if (!table_read(details->table, self->chunk, details->time, scan->decoded, error))
        return false;
    self->rows = yprof_reallocate(NULL, count, sizeof(keyed_row));
    /* Rows without a time go last by themselves, so the others usually need no sorting. */
    size_t timed = 0;
    for (size_t i = 0; i < count; i++)
        timed += scan->decoded[i] != YPROF_NIL;
    size_t next[] = {0, timed};
    for (size_t i = 0; i < count; i++)
        self->rows[next[scan->decoded[i] == YPROF_NIL]++] = (keyed_row){
            order_key(YPROF_INT, false, scan->decoded[i]), self->chunk * CHUNK_ROWS + i};
    if (!order_sort(self->rows, timed, error))
        return false;
    self->head = self->rows[self->taken];
    return true;
}

/* Takes the rows of the earliest run that come before those of any other. */
static void take_rows(table_scan *scan, const table_details *details, size_t batch)
{
    run *self = &scan->runs.items[0];
    keyed_row bound = {UINT64_MAX, UINT64_MAX};
    for (size_t child = 1; child < YPROF_MIN(scan->runs.count, 3); child++)
        if (compare_rows(&scan->runs.items[child].head, &bound) < 0)
            bound = scan->runs.items[child].head;
    const size_t count = chunk_rows(details->table->rows, self->chunk);
    const size_t first = scan->picked.count;
    const size_t end = YPROF_MIN(count, self->taken + CHUNK_ROWS - first);
    do
        YPROF_PUSH(&scan->picked, (uint32_t)(self->rows[self->taken].row % CHUNK_ROWS));
    while (++self->taken < end && compare_rows(&self->rows[self->taken], &bound) < 0);
    YPROF_PUSH(&scan->segments, {self->chunk, first, scan->picked.count - first});
    self->last_batch = batch;
    if (self->taken < count) {
        self->head = self->rows[self->taken];
    } else {
        free(self->rows);
        *self = YPROF_LAST(&scan->runs);
        scan->runs.items[--scan->runs.count] = (run){0};
    }
}

/* A few rows far from the rest of their chunk, such as those without a time, would otherwise keep
 * every chunk open. */
static void close_idle_runs(table_scan *scan, size_t batch)
{
    size_t idle = 0;
    YPROF_EACH (each, &scan->runs) {
        if (each->rows && each->last_batch != batch && ++idle > MAX_IDLE_RUNS) {
            free(each->rows);
            each->rows = NULL;
        }
    }
}

/* The chunk of the current batch, where rows are read as they are stored. */
static size_t current_chunk(const yprof_cursor *cursor)
{
    return cursor->mode.only_chunk ? *cursor->mode.only_chunk : cursor->steps - 1;
}

static bool merges(const yprof_cursor *cursor)
{
    const table_details *details = cursor->query->details;
    return cursor->mode.ordered && details->time != NO_COLUMN;
}

static bool step(yprof_cursor *cursor, yprof_error *error)
{
    const table_details *details = cursor->query->details;
    table_scan *scan = cursor->state;
    if (!merges(cursor)) {
        const size_t *only = cursor->mode.only_chunk;
        if (cursor->steps < (only ? 1 : chunk_count(details->table->rows)))
            cursor->rows = chunk_rows(details->table->rows, only ? *only : cursor->steps);
        return true;
    }
    if (!scan->started && !list_runs(scan, details, cursor->mode.limits, error))
        return false;
    scan->segments.count = scan->picked.count = 0;
    while (scan->runs.count > 0 && scan->picked.count < CHUNK_ROWS) {
        run *earliest = &scan->runs.items[0];
        if (earliest->rows)
            take_rows(scan, details, cursor->steps);
        else if (scan->picked.count > CHUNK_ROWS / 2)
            break; /* a chunk that lies in two batches is decoded twice */
        else if (!open_run(scan, details, earliest, error))
            return false;
        QUEUE_SIFT_DOWN(&scan->runs, starts_earlier, NULL);
    }
    close_idle_runs(scan, cursor->steps);
    if (scan->segments.count > 1)
        qsort(scan->segments.items, scan->segments.count, sizeof(segment), compare_segments);
    cursor->rows = scan->picked.count;
    return true;
}

static const yprof_cell *fetch(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    const stored_table *table = ((const table_details *)cursor->query->details)->table;
    const table_scan *scan = cursor->state;
    yprof_cell *cells = cursor_buffer(cursor, column);
    if (!merges(cursor))
        return table_read(table, current_chunk(cursor), column, cells, error) ? cells : NULL;
    size_t decoded = SIZE_MAX;
    YPROF_EACH (each, &scan->segments) {
        if (each->chunk != decoded && !table_read(table, each->chunk, column, scan->decoded, error))
            return NULL;
        decoded = each->chunk;
        for (size_t i = each->first; i < each->first + each->count; i++)
            cells[i] = scan->decoded[scan->picked.items[i]];
    }
    return cells;
}

static bool pick(yprof_cursor *cursor, size_t column, const row_index *rows, size_t count,
                 yprof_cell *cells, yprof_error *error)
{
    const stored_table *table = ((const table_details *)cursor->query->details)->table;
    return merges(cursor)
               ? pick_from_all(cursor, column, rows, count, cells, error)
               : table_pick(table, current_chunk(cursor), column, rows, count, cells, error);
}

static bool bounds(yprof_cursor *cursor, size_t column, cell_range *range, yprof_error *error)
{
    const table_details *details = cursor->query->details;
    return merges(cursor) ||
           table_range(details->table, current_chunk(cursor), column, range, error);
}

static void stop(yprof_cursor *cursor)
{
    table_scan *scan = cursor->state;
    YPROF_EACH (each, &scan->runs)
        free(each->rows);
    YPROF_RELEASE(&scan->runs);
    YPROF_RELEASE(&scan->segments);
    YPROF_RELEASE(&scan->picked);
    free(scan->decoded);
}

static const query_kind table_kind = {.state_size = sizeof(table_scan),
                                      .step = step,
                                      .fetch = fetch,
                                      .pick = pick,
                                      .bounds = bounds,
                                      .stop = stop};

yprof_query *scan_table(dataset *data, const stored_table *table)
{
    yprof_query *query = query_new(&table_kind, data, sizeof(table_details));
    query->table = table->name;
    query->roles = &table->info;
    YPROF_EACH (column, &table->columns)
        query_add(query, (query_column){*column, .internal = column->type == YPROF_THREAD}, false);
    for (size_t i = 0; i < table->columns.count; i++) {
        if (!query->columns.items[i].internal)
            YPROF_PUSH(&query->shown, i);
        query_expand(query, i, true);
    }
    size_t time = query_find(query, "time");
    if (time != NO_COLUMN && column_of(query, time)->type != YPROF_INT)
        time = NO_COLUMN;
    *(table_details *)query->details = (table_details){table, time};
    return query;
}
