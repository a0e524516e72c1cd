/* Live bytes over time: `peak` and `timeline`. */
#include <yprof/support/units.h>

#include "query/open_intervals.h"
#include "query/scan.h"
#include "query/sweep.h"

enum { MAX_POINTS = 10000000 };

/* A timeline without a key has these after `time` and `bytes`, for those who name them. */
enum { STEP_LIVE = 2, STEP_REUSED };
/* One with a key has this after `time`, `name` and `bytes`. */
enum { STEP_MOMENT = 3 };

typedef struct peak_search {
    sweep replay;
    peak now, best;
    size_t rows, rows_at_best; /* of this batch, that have been allocated */
} peak_search;

static void search_changes(void *context, const change *changes, size_t count)
{
    peak_search *self = context;
    peak now = self->now;
    size_t rows = self->rows;
    for (const change *each = changes; each < changes + count; each++) {
        now.bytes += each->bytes;
        now.blocks += each->blocks;
        rows += each->blocks > 0;
        if (now.bytes > self->best.bytes) {
            self->best = now;
            self->rows_at_best = rows;
        }
    }
    self->now = now;
    self->rows = rows;
}

static bool search_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    peak_search *self = context;
    self->rows = self->rows_at_best = 0;
    if (!sweep_batch(&self->replay, cursor, NULL, search_changes, self, error))
        return false;
    if (self->rows_at_best == 0)
        return true;
    const size_t row = self->rows_at_best - 1;
    const yprof_cell *times = cursor_cells(cursor, HEAP_TIME, error);
    if (!times)
        return false;
    self->best.time = times[row];
    self->best.event = cursor->slots[HEAP_BORN].cells[row];
    return true;
}

static bool stored_peak(yprof_query *input, peak *found, yprof_error *error)
{
    static const aggregate count = {"count", AGGREGATE_COUNT, NO_COLUMN};
    const stored_heap *heap = input->heap;
    yprof_query *query = query_live_at_event(input, heap->peak_event, error);
    query = query_replace(query,
                          query_group(query, &(grouping_request){.aggregates = &count, 1}, error));
    const result *rows = query_result(query, 0, error);
    if (rows)
        *found = (peak){heap->peak_bytes, heap->peak_time, rows->columns[0][0], heap->peak_event};
    query_release(query);
    return rows != NULL;
}

static bool has_sizes(const yprof_query *blocks)
{
    return !(blocks->heap->info.flags & YPROF_HEAP_NO_SIZES);
}

bool query_peak(yprof_query *input, peak *found, yprof_error *error)
{
    *found = (peak){YPROF_NIL, YPROF_NIL, YPROF_NIL};
    if (has_intervals(input))
        return intervals_peak(input, found, error);
    if (!query_needs_blocks(input, true, error))
        return false;
    if (!has_sizes(input))
        return true;
    if (is_whole_heap(input))
        return stored_peak(input, found, error);
    peak_search search = {0};
    const bool ok = query_scan(input, (read_mode){0}, search_batch, &search, error);
    sweep_release(&search.replay);
    *found = search.best;
    return ok;
}

typedef struct timeline_details {
    size_t steps;
    size_t key;
    size_t max_series;
} timeline_details;

/* A step shows the moment of its highest total: its start, or one of its allocations. */
typedef struct timeline {
    size_t steps, series;
    int64_t *starts;
    double steps_per_nanosecond;
    bool on_curve; /* the steps start where those of the stored curve do */
    size_t level;  /* of that curve */

    size_t key, max_series;
    yprof_map series_of; /* by key, + 1; all others are in the last series */
    uint32_t *groups;
    cell_array names;

    sweep replay;
    int64_t total;
    int64_t *live;    /* by series */
    int64_t *highest; /* by step: the highest total after a allocation */
    int64_t *moments; /* by step: when that was */
    int64_t *shares;  /* by step and series: what made up that total */
    int64_t *net;     /* by step and series: allocated minus freed */
    int64_t *reused;  /* by step */

    size_t shared_step; /* whose shares were last written */
    uint32_t *changed;  /* the series of each change since then, up to `series` of them */
    size_t changes;
} timeline;

/* A coarser curve serves steps that are this many of its own, so they differ little in length. */
enum { MIN_COARSE_STEPS = 20 };

static void divide_time(timeline *self, size_t steps, const trace *source, const stored_heap *heap)
{
    const int64_t first = source->start;
    const uint64_t length = (uint64_t)YPROF_MAX(source->info.duration - first, 0) + 1;
    self->steps = YPROF_MIN(steps, length);
    self->steps_per_nanosecond = (double)self->steps / (double)length;
    self->on_curve = length / self->steps >= 2 * (uint64_t)CURVE_STEP;
    while (self->level + 1 < heap->curve_levels &&
           length / self->steps >= MIN_COARSE_STEPS * (uint64_t)curve_step(self->level + 1))
        self->level++;
    self->starts = new_cells(self->steps);
    for (size_t i = 0; i < self->steps; i++) {
        const int64_t start = first + (int64_t)((unsigned __int128)length * i / self->steps);
        /* Nothing precedes the first step, so it need not start before an import's window. */
        const int64_t grid = curve_step(i > 0 ? self->level : 0);
        self->starts[i] = self->on_curve ? start - start % grid : start;
    }
}

static inline size_t step_of(const timeline *self, int64_t time)
{
    const int64_t since = YPROF_MAX(time, self->starts[0]) - self->starts[0];
    const int64_t guess = (int64_t)((double)since * self->steps_per_nanosecond);
    size_t step = YPROF_MIN((size_t)guess, self->steps - 1);
    while (step + 1 < self->steps && self->starts[step + 1] <= time)
        step++;
    while (step > 0 && self->starts[step] > time)
        step--;
    return step;
}

static bool assign_series(timeline *self, yprof_cursor *cursor, yprof_error *error)
{
    const yprof_cell *keys = NULL;
    if (!cursor_gather(cursor, &self->key, 1, &keys, error))
        return false;
    for (size_t i = 0; keys && i < cursor->rows; i++) {
        const uint64_t known = yprof_map_get(&self->series_of, (uint64_t)keys[i]);
        self->groups[i] = (uint32_t)(known ? known : self->series) - 1;
    }
    return true;
}

/* A heap that grows has a new highest total at nearly every allocation. */
static void write_shares(timeline *self, size_t step)
{
    int64_t *shares = &self->shares[step * self->series];
    if (step != self->shared_step || self->changes > self->series)
        memcpy(shares, self->live, self->series * sizeof(int64_t));
    else
        for (size_t i = 0; i < self->changes; i++)
            shares[self->changed[i]] = self->live[self->changed[i]];
    self->shared_step = step;
    self->changes = 0;
}

typedef struct batch_replay {
    timeline *into;
    const yprof_cell *times[2]; /* of each row's allocation and end */
    size_t row;
} batch_replay;

static void replay_changes(void *context, const change *changes, size_t count)
{
    batch_replay *at = context;
    timeline *self = at->into;
    for (const change *each = changes; each < changes + count; each++) {
        self->total += each->bytes;
        self->live[each->group] += each->bytes;
        if (self->changes++ < self->series)
            self->changed[self->changes - 1] = each->group;
        if (each->blocks <= 0)
            continue;
        const size_t step = step_of(self, at->times[0][at->row]);
        const int64_t ended = at->times[1][at->row++];
        self->net[step * self->series + each->group] += each->bytes;
        if (ended != YPROF_NIL)
            self->net[step_of(self, ended) * self->series + each->group] -= each->bytes;
        if (self->total > self->highest[step]) {
            self->highest[step] = self->total;
            self->moments[step] = at->times[0][at->row - 1];
            write_shares(self, step);
        }
    }
}

static bool replay_batch(void *context, yprof_cursor *cursor, yprof_error *error)
{
    static const size_t columns[] = {HEAP_TIME, HEAP_ENDED};
    timeline *self = context;
    batch_replay at = {self};
    return assign_series(self, cursor, error) &&
           cursor_gather(cursor, columns, YPROF_COUNT(columns), at.times, error) &&
           sweep_batch(&self->replay, cursor, self->groups, replay_changes, &at, error);
}

static bool follow_curve(void *context, yprof_cursor *cursor, yprof_error *error)
{
    static const size_t columns[] = {0, 1, 2}; /* time, highest, last */
    const yprof_cell *cells[YPROF_COUNT(columns)];
    timeline *self = context;
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    for (size_t i = 0; i < cursor->rows; i++) {
        const size_t step = step_of(self, cells[0][i]);
        self->shares[step] = self->highest[step] = YPROF_MAX(self->highest[step], cells[1][i]);
        self->net[step] += cells[2][i] - self->total;
        self->total = cells[2][i];
    }
    return true;
}

static yprof_cell name_series(dataset *data, const yprof_column *column, yprof_cell value)
{
    if (value == YPROF_NIL)
        return names_intern(data->names, "(none)");
    if (column->type == YPROF_STRING)
        return value;
    if (column->type == YPROF_BOOL)
        return names_intern(data->names, value ? "true" : "false");
    if (column->type == YPROF_STACK) {
        sites_prepare(data);
        return stack_site(data, (uint32_t)value)->name;
    }
    const yprof_label label = column->type == YPROF_FLOAT
                                  ? yprof_label_float(yprof_cell_float(value), column->unit)
                                  : yprof_label_int(value, column->unit);
    return names_intern(data->names, label.text);
}

static bool add_series(void *context, yprof_cursor *cursor, yprof_error *error)
{
    timeline *self = context;
    const yprof_query *groups = cursor->query;
    const yprof_cell *values = cursor_cells(cursor, 0, error);
    for (size_t i = 0; values && i < cursor->rows; i++) {
        if (self->names.count == self->max_series) {
            YPROF_PUSH(&self->names, names_intern(groups->data->names, "other"));
        } else {
            YPROF_PUSH(&self->names, name_series(groups->data, column_of(groups, 0), values[i]));
            *yprof_map_slot(&self->series_of, (uint64_t)values[i]) = self->names.count;
        }
    }
    return values != NULL;
}

/* The values with the highest peaks of their own, and "other" if there are more. */
static bool choose_series(timeline *self, yprof_query *input, yprof_error *error)
{
    static const aggregate own_peak = {"", AGGREGATE_PEAK_BYTES, NO_COLUMN};
    yprof_query *query =
        query_group(input, &(grouping_request){&self->key, 1, &own_peak, 1}, error);
    query = query_replace(query, query_top(query, self->max_series + 1, 1));
    const bool ok = query_scan(query, (read_mode){.ordered = true}, add_series, self, error);
    if (self->names.count == 0)
        YPROF_PUSH(&self->names, names_intern(input->data->names, "other"));
    self->series = self->names.count;
    query_release(query);
    return ok;
}

static bool measure(timeline *self, yprof_query *input, yprof_error *error)
{
    self->groups = YPROF_NEW(uint32_t, CHUNK_ROWS);
    self->changed = YPROF_NEW(uint32_t, self->series);
    self->live = YPROF_NEW(int64_t, self->series);
    self->highest = YPROF_NEW(int64_t, self->steps);
    self->moments = YPROF_NEW(int64_t, self->steps);
    self->shares = YPROF_NEW(int64_t, self->steps * self->series);
    self->net = YPROF_NEW(int64_t, self->steps * self->series);
    if (self->key != NO_COLUMN || !self->on_curve || !is_whole_heap(input))
        return query_scan(input, (read_mode){0}, replay_batch, self, error);
    const stored_table *const *curves = input->heap->curves;
    yprof_query *curve = scan_table(input->data, curves[self->level] ?: curves[0]);
    const bool ok = query_scan(curve, (read_mode){0}, follow_curve, self, error);
    query_release(curve);
    return ok;
}

static void fill_rows(timeline *self, const yprof_query *query, result *rows)
{
    const size_t bytes = self->key == NO_COLUMN ? 1 : 2;
    rows->rows = self->steps * self->series;
    for (size_t i = 0; i <= (self->key == NO_COLUMN ? STEP_LIVE : STEP_MOMENT); i++)
        rows->columns[i] = new_cells(rows->rows);
    memset(self->live, 0, self->series * sizeof(int64_t));
    self->total = 0;
    for (size_t step = 0, row = 0; step < self->steps; step++) {
        const bool at_start = self->total >= self->highest[step];
        for (size_t series = 0; series < self->series; series++, row++) {
            const int64_t level = at_start ? self->live[series] : self->shares[row];
            rows->columns[0][row] = self->starts[step];
            if (self->key != NO_COLUMN) {
                rows->columns[1][row] = self->names.items[series];
                rows->columns[STEP_MOMENT][row] =
                    at_start ? self->starts[step] - 1 : self->moments[step];
            }
            rows->columns[bytes][row] = has_sizes(query->input) ? level : YPROF_NIL;
            self->live[series] += self->net[row];
            self->total += self->net[row];
        }
        if (self->key == NO_COLUMN)
            rows->columns[STEP_LIVE][step] = has_sizes(query->input) ? self->total : YPROF_NIL;
    }
}

static bool add_reused(void *context, yprof_cursor *cursor, yprof_error *error)
{
    const timeline *self = context;
    const size_t columns[] = {HEAP_TIME, query_find(cursor->query, "reused")};
    const yprof_cell *cells[YPROF_COUNT(columns)];
    if (!cursor_gather(cursor, columns, YPROF_COUNT(columns), cells, error))
        return false;
    for (size_t i = 0; i < cursor->rows; i++)
        self->reused[step_of(self, cells[0][i])] += cells[1][i];
    return true;
}

static bool fill_reused(timeline *self, const yprof_query *input, result *rows, yprof_error *error)
{
    const yprof_heap_info *info = &input->heap->info;
    const bool measured =
        !info->sample && has_sizes(input) && !(info->flags & YPROF_HEAP_NO_ADDRESSES);
    self->reused = rows->columns[STEP_REUSED] = new_cells(self->steps);
    for (size_t step = 0; step < self->steps; step++)
        self->reused[step] = measured ? 0 : YPROF_NIL;
    return !measured || query_scan(input, (read_mode){0}, add_reused, self, error);
}

static bool compute(const yprof_query *query, const bool *wanted, result *rows, yprof_error *error)
{
    const timeline_details *details = query->details;
    timeline self = {.series = 1, .key = details->key, .max_series = details->max_series};
    divide_time(&self, details->steps, query->data->source, query->input->heap);
    bool ok = (self.key == NO_COLUMN || choose_series(&self, query->input, error)) &&
              measure(&self, query->input, error);
    if (ok)
        fill_rows(&self, query, rows);
    if (ok && self.key == NO_COLUMN && wanted[STEP_REUSED])
        ok = fill_reused(&self, query->input, rows, error);
    sweep_release(&self.replay);
    yprof_map_release(&self.series_of);
    YPROF_RELEASE(&self.names);
    void *arrays[] = {self.starts, self.groups, self.live,    self.highest,
                      self.shares, self.net,    self.changed, self.moments};
    free_each(arrays, YPROF_COUNT(arrays));
    return ok;
}

yprof_query *query_timeline(yprof_query *input, size_t steps, size_t key, size_t max_series,
                            yprof_error *error)
{
    static const query_kind timeline_kind = {.compute = compute};
    const bool of_intervals = has_intervals(input);
    if (of_intervals && key != NO_COLUMN) {
        yprof_fail(error,
                   "only a heap's timeline can be split by a key; use `where` for each value");
        return NULL;
    }
    if (!of_intervals && !query_needs_blocks(input, true, error))
        return NULL;
    if (steps == 0 || steps > MAX_POINTS / (max_series + 1)) {
        yprof_fail(error, "a timeline has from 1 to %d points in all", MAX_POINTS);
        return NULL;
    }
    if (of_intervals)
        return intervals_timeline(input, steps);
    yprof_query *query = query_from(&timeline_kind, input, sizeof(timeline_details));
    *(timeline_details *)query->details = (timeline_details){steps, key, max_series};
    query_add_plain(query, "time", YPROF_INT, YPROF_UNIT_TIME);
    if (key != NO_COLUMN)
        query_add_plain(query, "name", YPROF_STRING, YPROF_UNIT_NONE);
    query_add(query, (query_column){{"bytes", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT}}, true);
    if (key == NO_COLUMN) {
        query_add(query, (query_column){{"live", YPROF_INT, YPROF_UNIT_BYTES}}, false);
        query_add(query,
                  (query_column){{"reused", YPROF_INT, YPROF_UNIT_BYTES, YPROF_AMOUNT},
                                 .on_request = true},
                  false);
    } else {
        query_add(query, (query_column){{"moment", YPROF_INT, YPROF_UNIT_TIME}}, false);
    }
    return query;
}
