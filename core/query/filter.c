/* Verbs that keep some rows. Each test narrows a list of the batch's rows; columns are gathered
 * through that list when they are asked for. */
#include "query/open_intervals.h"
#include "query/scan.h"
#include "query/text_search.h"

typedef enum test_kind { TEST_RANGE, TEST_ANY, TEST_CONTAINS, TEST_DURING } test_kind;

typedef struct test {
    test_kind kind;
    size_t column;
    cell_range range; /* that passing cells lie in; floats by float_order */
    yprof_map values;
    text_search search;
} test;

typedef struct filter {
    YPROF_ARRAY(test) tests;
    bool except;
    bool at_peak;

    /* For `during`. */
    size_t scope;
    interval_columns period_columns;
    intervals periods;
    intervals anywhere; /* the same without scopes, if they are few enough to skip chunks by */
} filter;

enum { MAX_LIMITS = 4 };

typedef struct filter_scan {
    limit limits[MAX_LIMITS];
    size_t count;
    row_index kept[CHUNK_ROWS + 1];
} filter_scan;

/* Keeps the rows for which `passes`, an expression of `row`, holds. It does not branch on it. */
#define KEEP_ROWS(scan, all, passes)                                                               \
    do {                                                                                           \
        const size_t candidates = (scan)->count;                                                   \
        size_t kept = 0;                                                                           \
        for (size_t at = 0; at < candidates; at++) {                                               \
            const size_t row = (all) ? at : (scan)->kept[at];                                      \
            (scan)->kept[kept] = (row_index)row;                                                   \
            kept += (passes) ? 1 : 0;                                                              \
        }                                                                                          \
        (scan)->count = kept;                                                                      \
    } while (0)

static void keep_range(filter_scan *scan, bool all, const yprof_cell *cells, cell_range range,
                       bool floats)
{
    const uint64_t min = (uint64_t)range.min;
    const uint64_t width = (uint64_t)range.max - min;
    if (floats)
        KEEP_ROWS(scan, all, (uint64_t)float_order(cells[row]) - min <= width);
    else if (all)
        KEEP_ROWS(scan, true, (uint64_t)cells[row] - min <= width);
    else
        KEEP_ROWS(scan, false, (uint64_t)cells[row] - min <= width);
}

static void keep_any(filter_scan *scan, bool all, const yprof_cell *cells, const yprof_map *values)
{
    KEEP_ROWS(scan, all, yprof_map_get(values, (uint64_t)cells[row]));
}

static void keep_containing(filter_scan *scan, bool all, const yprof_cell *cells,
                            text_search *search, const trace *source)
{
    trace_lock(source);
    const size_t known = search->matches.count;
    text_search_prepare(search);
    query_count_memory(search->matches.count - known);
    KEEP_ROWS(scan, all, text_search_finds(search, cells[row]));
    trace_unlock(source);
}

static bool keep_during(yprof_cursor *cursor, bool all, const yprof_cell *times, yprof_error *error)
{
    const filter *self = cursor->query->details;
    const yprof_cell *scopes = NULL;
    size_t hint = 0;
    if (!cursor_gather(cursor->input, &self->scope, 1, &scopes, error))
        return false;
    const bool frames = query_has_role(cursor->query->other, YPROF_TABLE_FRAMES);
    __auto_type find = frames ? intervals_find_shared : intervals_find;
    KEEP_ROWS((filter_scan *)cursor->state, all,
              find(&self->periods, scopes ? scopes[row] : 0, times[row], &hint));
    return true;
}

static bool apply_test(yprof_cursor *cursor, test *self, yprof_error *error)
{
    filter_scan *scan = cursor->state;
    const bool all = scan->count == cursor->input->rows;
    const yprof_cell *cells = cursor_cells(cursor->input, self->column, error);
    if (!cells)
        return false;
    if (self->kind == TEST_DURING)
        return keep_during(cursor, all, cells, error);
    if (self->kind == TEST_RANGE)
        keep_range(scan, all, cells, self->range,
                   column_of(cursor->query, self->column)->type == YPROF_FLOAT);
    else if (self->kind == TEST_ANY)
        keep_any(scan, all, cells, &self->values);
    else
        keep_containing(scan, all, cells, &self->search, cursor->query->data->source);
    return true;
}

static bool rules_out(const filter *self, const test *each, cell_range range)
{
    if (each->kind != TEST_DURING || !self->anywhere.ready)
        return !ranges_meet(range, each->range);
    const size_t next = intervals_search(&self->anywhere, 0, range.min);
    return next == self->anywhere.pieces.count ||
           self->anywhere.pieces.items[next].start > range.max;
}

/* Bounds ignore nils, so only heap columns that are never nil can pass by their bounds alone. */
static bool surely_passes(const yprof_query *query, const test *each, cell_range range)
{
    const size_t column = each->column;
    return query->heap && each->kind == TEST_RANGE && range.min >= each->range.min &&
           range.max <= each->range.max &&
           (column == HEAP_BORN || column == HEAP_TIME || column == HEAP_DIED ||
            column == HEAP_CARRIED || column == HEAP_LEAKED);
}

static bool match_batch(yprof_cursor *cursor, yprof_error *error)
{
    const filter *self = cursor->query->details;
    filter_scan *scan = cursor->state;
    cell_range range;
    scan->count = cursor->input->rows;
    YPROF_EACH (each, &self->tests) {
        if (!cursor_bounds(cursor->input, each->column, &range, error))
            return false;
        if (rules_out(self, each, range))
            scan->count = 0;
    }
    YPROF_EACH (each, &self->tests) {
        if (scan->count == 0)
            break;
        if (!cursor_bounds(cursor->input, each->column, &range, error) ||
            (!surely_passes(cursor->query, each, range) && !apply_test(cursor, each, error)))
            return false;
    }
    return true;
}

static void invert(filter_scan *scan, size_t rows)
{
    if (scan->count == 0 || scan->count == rows) {
        scan->count = rows - scan->count;
        return;
    }
    bool matched[CHUNK_ROWS] = {false};
    for (size_t i = 0; i < scan->count; i++)
        matched[scan->kept[i]] = true;
    scan->count = rows;
    KEEP_ROWS(scan, true, !matched[row]);
}

static bool load_periods(const yprof_query *query, yprof_error *error)
{
    filter *self = query->details;
    if (!query->other || self->periods.ready)
        return true;
    if (!intervals_read(&self->periods, query->other, self->period_columns, NULL, error))
        return false;
    intervals_flatten(&self->periods);
    query_count_memory(self->periods.pieces.count * sizeof(interval));
    if (self->periods.pieces.count > CHUNK_ROWS)
        return true;
    YPROF_EACH (piece, &self->periods.pieces)
        YPROF_PUSH(&self->anywhere.pieces, {0, piece->start, piece->end});
    intervals_flatten(&self->anywhere);
    return true;
}

static read_mode needs(yprof_cursor *cursor)
{
    const filter *self = cursor->query->details;
    limit *limits = ((filter_scan *)cursor->state)->limits;
    read_mode mode = cursor->mode;
    for (size_t i = 0; !self->except && i < YPROF_MIN(self->tests.count, MAX_LIMITS); i++) {
        limits[i] = (limit){self->tests.items[i].column, self->tests.items[i].range, mode.limits};
        mode.limits = &limits[i];
    }
    return mode;
}

static bool step(yprof_cursor *cursor, yprof_error *error)
{
    const filter *self = cursor->query->details;
    filter_scan *scan = cursor->state;
    if (!load_periods(cursor->query, error))
        return false;
    while (cursor->rows == 0) {
        if (!cursor_step(cursor->input, error))
            return false;
        if (cursor->input->rows == 0)
            break;
        if (!match_batch(cursor, error))
            return false;
        if (self->except)
            invert(scan, cursor->input->rows);
        cursor->rows = scan->count;
    }
    return true;
}

static const yprof_cell *fetch(yprof_cursor *cursor, size_t column, yprof_error *error)
{
    const filter_scan *scan = cursor->state;
    if (cursor->rows == cursor->input->rows)
        return cursor_cells(cursor->input, column, error);
    yprof_cell *cells = cursor_buffer(cursor, column);
    const bool ok = cursor_pick(cursor->input, column, scan->kept, cursor->rows, cells, error);
    return ok ? cells : NULL;
}

static bool pick(yprof_cursor *cursor, size_t column, const row_index *rows, size_t count,
                 yprof_cell *cells, yprof_error *error)
{
    const filter_scan *scan = cursor->state;
    if (cursor->rows == cursor->input->rows)
        return cursor_pick(cursor->input, column, rows, count, cells, error);
    row_index *of_input = YPROF_NEW(row_index, count);
    for (size_t i = 0; i < count; i++)
        of_input[i] = scan->kept[rows[i]];
    const bool ok = cursor_pick(cursor->input, column, of_input, count, cells, error);
    free(of_input);
    return ok;
}

static void release(void *details)
{
    filter *self = details;
    YPROF_EACH (each, &self->tests) {
        yprof_map_release(&each->values);
        text_search_release(&each->search);
    }
    YPROF_RELEASE(&self->tests);
    intervals_release(&self->periods);
    intervals_release(&self->anywhere);
}

static const query_kind filter_kind = {.state_size = sizeof(filter_scan),
                                       .needs = needs,
                                       .step = step,
                                       .fetch = fetch,
                                       .pick = pick,
                                       .bounds = input_bounds,
                                       .release = release};

/* A function's name stands for all its sites, whatever else their names say. */
static void widen_to_sites(dataset *data, test *made)
{
    if (made->kind == TEST_RANGE)
        *yprof_map_slot(&made->values, (uint64_t)made->range.min) = 1;
    const size_t asked = made->values.count;
    sites_add_names(data, &made->values);
    if (made->values.count > asked) {
        made->kind = TEST_ANY;
        made->range = (cell_range){0, INT64_MAX};
    }
}

static test make_test(const yprof_query *query, const condition *asked)
{
    const yprof_type type = column_of(query, asked->column)->type;
    test made = {TEST_RANGE, asked->column, {YPROF_NIL + 1, INT64_MAX}};
    if (asked->kind == CONDITION_RANGE && type == YPROF_FLOAT) {
        made.range = (cell_range){float_order(asked->min), float_order(asked->max)};
    } else if (asked->kind == CONDITION_RANGE) {
        made.range = (cell_range){YPROF_MAX(asked->min, YPROF_NIL + 1), asked->max};
    } else if (asked->kind == CONDITION_CONTAINS || asked->kind == CONDITION_GLOB) {
        made.kind = TEST_CONTAINS;
        made.search = text_search_new(query->data->names, asked->text, type == YPROF_STACK);
        made.search.glob = asked->kind == CONDITION_GLOB;
    } else {
        made.kind = TEST_ANY;
        made.range = (cell_range){INT64_MAX, YPROF_NIL};
        for (const yprof_cell *value = asked->values;
             value && value < asked->values + asked->value_count; value++) {
            if (*value == YPROF_NIL)
                continue;
            *yprof_map_slot(&made.values, (uint64_t)*value) = 1;
            made.range.min = YPROF_MIN(made.range.min, *value);
            made.range.max = YPROF_MAX(made.range.max, *value);
        }
    }
    const bool of_sites = type == YPROF_STRING && query->data->source &&
                          strcmp(column_of(query, asked->column)->name, "site") == 0;
    if (of_sites && (made.kind == TEST_ANY || made.range.min == made.range.max))
        widen_to_sites(query->data, &made);
    return made;
}

yprof_query *query_where(yprof_query *input, const condition *conditions, size_t count, bool except)
{
    yprof_query *query = query_like(&filter_kind, input, sizeof(filter));
    filter *self = query->details;
    self->except = except;
    for (size_t i = 0; i < count; i++) {
        YPROF_PUSH(&self->tests, make_test(query, &conditions[i]));
        query_request(query, conditions[i].column);
    }
    return query;
}

yprof_query *query_where_equal(yprof_query *input, size_t column, yprof_cell value)
{
    return query_where(input, &(condition){column, .min = value, .max = value}, 1, false);
}

yprof_query *query_live_at(yprof_query *input, int64_t time, yprof_error *error)
{
    if (has_intervals(input))
        return intervals_live_at(input, time);
    return query_live_between(input, time, time, error);
}

yprof_query *query_live_between(yprof_query *input, int64_t from, int64_t to, yprof_error *error)
{
    if (!query_needs_blocks(input, false, error))
        return NULL;
    const condition allocated = {HEAP_TIME, .min = YPROF_NIL, .max = to};
    const condition ended = {HEAP_ENDED, .min = YPROF_NIL, .max = from};
    yprof_query *earlier = query_where(input, &allocated, 1, false);
    return query_replace(earlier, query_where(earlier, &ended, 1, true));
}

yprof_query *query_live_at_event(yprof_query *input, int64_t event, yprof_error *error)
{
    if (!query_needs_blocks(input, false, error))
        return NULL;
    const condition live[] = {{HEAP_BORN, .min = 0, .max = event},
                              {HEAP_DIED, .min = event + 1, .max = NEVER}};
    yprof_query *query = query_where(input, live, YPROF_COUNT(live), false);
    ((filter *)query->details)->at_peak = event == input->heap->peak_event;
    return query;
}

/* Finds the columns that must agree between a row and a period: NO_COLUMN for none. */
static bool find_scopes(const yprof_query *const sides[2], during_scope scope, size_t found[2],
                        yprof_error *error)
{
    const bool usual_thread =
        scope == SCOPE_USUAL && sides[1]->roles && sides[1]->roles->scope == YPROF_PER_THREAD;
    const bool by_thread = scope == SCOPE_THREAD || usual_thread;
    const bool one_trace = sides[0]->data == sides[1]->data;
    const struct {
        const char *name; /* NULL for the thread's id */
        bool usable;
    } choices[] = {{NULL, by_thread && one_trace},
                   {"tid", by_thread},
                   {"image", scope != SCOPE_THREAD},
                   {"pid", scope != SCOPE_THREAD}};
    for (size_t i = 0; scope != SCOPE_ANY && i < YPROF_COUNT(choices); i++) {
        for (size_t side = 0; side < 2; side++)
            found[side] = choices[i].name ? query_find_recorded(sides[side], choices[i].name)
                                          : query_find_type(sides[side], YPROF_THREAD);
        if (choices[i].usable && found[0] != NO_COLUMN && found[1] != NO_COLUMN)
            return true;
    }
    found[0] = found[1] = NO_COLUMN;
    return scope == SCOPE_ANY || scope == SCOPE_USUAL ||
           yprof_fail(error, "that scope needs a column \"%s\" in both queries",
                      by_thread ? "tid" : "pid");
}

static bool find_time(const yprof_query *query, const char *name, size_t *column,
                      yprof_error *error)
{
    return query_column_named(query, name, column, error) &&
           (column_of(query, *column)->type == YPROF_INT ||
            yprof_fail(error, "column \"%s\" must hold whole nanoseconds", name));
}

yprof_query *query_during(yprof_query *input, yprof_query *periods, during_scope scope,
                          yprof_error *error)
{
    test inside = {TEST_DURING, .range = {YPROF_NIL + 1, INT64_MAX}};
    interval_columns columns = {.id = NO_COLUMN, .name = NO_COLUMN};
    size_t scopes[2];
    if (!find_time(input, "time", &inside.column, error) ||
        !find_time(periods, "time", &columns.start, error) ||
        !find_time(periods, "duration", &columns.duration, error) ||
        !find_scopes((const yprof_query *[]){input, periods}, scope, scopes, error))
        return NULL;
    yprof_query *query = query_like(&filter_kind, input, sizeof(filter));
    filter *self = query->details;
    query->other = query_retain(periods);
    columns.scope = scopes[1];
    self->scope = scopes[0];
    self->period_columns = columns;
    YPROF_PUSH(&self->tests, inside);
    return query;
}

bool query_is_filter(const yprof_query *query)
{
    return query->kind == &filter_kind;
}

bool filter_add_needs(const yprof_query *query, filter_needs *needs)
{
    if (!query_is_filter(query))
        return false;
    const filter *self = query->details;
    needs->at_peak |= self->at_peak;
    YPROF_EACH (each, &self->tests) {
        if (!self->at_peak)
            YPROF_PUSH(&needs->columns, each->column);
        needs->only_leaked |= each->column == HEAP_LEAKED && !self->except && each->range.min == 1;
    }
    return true;
}
