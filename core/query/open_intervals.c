#include "query/open_intervals.h"

/* The start or the end of an interval. After read_levels, the totals from that time on. */
typedef struct level {
    int64_t time, count, bytes;
} level;

typedef YPROF_ARRAY(level) level_array;

static size_t find_int(const yprof_query *query, const char *name)
{
    const size_t column = query_find_typed(query, name, YPROF_INT);
    return column != NO_COLUMN && query->columns.items[column].key ? NO_COLUMN : column;
}

static size_t find_bytes(const yprof_query *query)
{
    const size_t column = find_int(query, "bytes");
    return column != NO_COLUMN && column_of(query, column)->flags & YPROF_AMOUNT ? column
                                                                                 : NO_COLUMN;
}

bool has_intervals(const yprof_query *query)
{
    const bool role = query_has_role(query, YPROF_TABLE_INTERVALS) ||
                      (query->roles && query->roles->role >= YPROF_TABLE_FRAMES);
    return role && find_int(query, "time") != NO_COLUMN && find_int(query, "duration") != NO_COLUMN;
}

/* From `time` and `duration`. */
static bool derive_end(const derivation *batch, yprof_cell *cells, yprof_error *error)
{
    (void)error;
    for (size_t i = 0; i < batch->rows; i++)
        cells[i] = interval_end(batch->from[0][i], batch->from[1][i]);
    return true;
}

yprof_query *intervals_live_at(yprof_query *input, int64_t time)
{
    const query_column end = {{"end"},
                              .internal = true,
                              .derive = derive_end,
                              .from = {find_int(input, "time"), find_int(input, "duration")},
                              .from_count = 2};
    yprof_query *query = query_view(input);
    const condition live[] = {{end.from[0], .min = YPROF_NIL, .max = time},
                              {query_add(query, end, false),
                               .min = YPROF_MIN(time, INT64_MAX - 1) + 1, .max = INT64_MAX}};
    return query_replace(query, query_where(query, live, YPROF_COUNT(live), false));
}

static bool add_changes(void *context, yprof_cursor *cursor, yprof_error *error)
{
    level_array *changes = context;
    const size_t columns[] = {find_int(cursor->query, "time"), find_int(cursor->query, "duration"),
                              find_bytes(cursor->query)};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    for (size_t i = 0; i < cursor->rows; i++) {
        const yprof_cell end = interval_end(cells[0][i], cells[1][i]);
        const int64_t bytes = cells[2] && cells[2][i] != YPROF_NIL ? cells[2][i] : 0;
        if (end != YPROF_NIL) {
            YPROF_PUSH(changes, {cells[0][i], 1, bytes});
            YPROF_PUSH(changes, {end, -1, -bytes});
        }
    }
    return true;
}

/* Ends come before the starts of the same time. */
static int compare_levels(const void *left, const void *right)
{
    const level *a = left;
    const level *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->count, b->count);
}

/* A level for each time at which something changes, in order. The caller releases them. */
static bool read_levels(const yprof_query *input, level_array *levels, yprof_error *error)
{
    if (!query_scan(input, (read_mode){0}, add_changes, levels, error))
        return false;
    if (levels->count > 1)
        qsort(levels->items, levels->count, sizeof(level), compare_levels);
    level total = {0};
    size_t kept = 0;
    YPROF_EACH (change, levels) {
        if (__builtin_add_overflow(total.bytes, change->bytes, &total.bytes))
            return yprof_fail(error, "the live bytes do not fit in 64 bits");
        kept += kept == 0 || change->time != total.time;
        total.time = change->time;
        total.count += change->count;
        levels->items[kept - 1] = total;
    }
    levels->count = kept;
    return true;
}

bool intervals_peak(const yprof_query *input, peak *found, yprof_error *error)
{
    const bool sized = find_bytes(input) != NO_COLUMN;
    level_array levels = {0};
    level highest = {0};
    const bool ok = read_levels(input, &levels, error);
    YPROF_EACH (each, &levels)
        if (sized ? each->bytes > highest.bytes : each->count > highest.count)
            highest = *each;
    YPROF_RELEASE(&levels);
    *found = (peak){sized ? highest.bytes : YPROF_NIL, highest.time, highest.count};
    return ok;
}

bool intervals_table_peak(const yprof_query *input, peak *found, yprof_error *error)
{
    yprof_query *whole = dataset_table(input->data, input->table, error);
    const bool ok = whole && (has_intervals(whole) ? intervals_peak(whole, found, error)
                                                   : query_needs_blocks(whole, false, error));
    query_release(whole);
    return ok;
}

static bool compute_timeline(const yprof_query *query, const bool *wanted, result *rows,
                             yprof_error *error)
{
    (void)wanted;
    const trace *source = query->data->source;
    const uint64_t length = (uint64_t)(source->info.duration - source->start) + 1;
    level_array levels = {0};
    const bool ok = read_levels(query->input, &levels, error);
    rows->rows = YPROF_MIN(*(const size_t *)query->details, length);
    for (size_t column = 0; column < query->columns.count; column++)
        rows->columns[column] = new_cells(rows->rows);
    level now = {0};
    for (size_t step = 0, next = 0; step < rows->rows; step++) {
        const int64_t start = source->start + (int64_t)((__uint128_t)length * step / rows->rows);
        const int64_t last =
            source->start + (int64_t)((__uint128_t)length * (step + 1) / rows->rows - 1);
        while (next < levels.count && levels.items[next].time <= start)
            now = levels.items[next++];
        yprof_cell cells[] = {start, now.count, now.bytes};
        while (next < levels.count && levels.items[next].time <= last) {
            now = levels.items[next++];
            cells[1] = YPROF_MAX(cells[1], now.count);
            cells[2] = YPROF_MAX(cells[2], now.bytes);
        }
        for (size_t column = 0; column < YPROF_MIN(query->columns.count, YPROF_COUNT(cells));
             column++)
            rows->columns[column][step] = cells[column];
    }
    YPROF_RELEASE(&levels);
    return ok;
}

yprof_query *intervals_timeline(yprof_query *input, size_t steps)
{
    static const query_kind timeline_kind = {.compute = compute_timeline};
    yprof_query *query = query_from(&timeline_kind, input, sizeof steps);
    *(size_t *)query->details = steps;
    query_add_plain(query, "time", YPROF_INT, YPROF_UNIT_TIME);
    query_add_plain(query, "count", YPROF_INT, YPROF_UNIT_COUNT);
    if (find_bytes(input) != NO_COLUMN)
        query_add_plain(query, "bytes", YPROF_INT, YPROF_UNIT_BYTES);
    return query;
}
