/* The verbs. Each returns a new query, and leaves the caller's reference to its input alone.
 * Columns are indexes, from query_column_named. */
#ifndef CORE_QUERY_VERBS_H
#define CORE_QUERY_VERBS_H

#include "query/node.h"

/* ---- Choosing rows ---- */

typedef enum condition_kind {
    CONDITION_RANGE,    /* from `min` to `max`, inclusive */
    CONDITION_ANY,      /* one of `values` */
    CONDITION_CONTAINS, /* `text` is in the string, or in a name of the stack */
    CONDITION_GLOB,     /* the same, where `text` is a shell's pattern for a whole name */
} condition_kind;

typedef struct condition {
    size_t column;
    condition_kind kind;
    yprof_cell min, max;
    const yprof_cell *values;
    size_t value_count;
    const char *text;
} condition;

/* The rows that meet all conditions, or with `except` the others. Nil meets none. */
yprof_query *query_where(yprof_query *input, const condition *conditions, size_t count,
                         bool except);
yprof_query *query_where_equal(yprof_query *input, size_t column, yprof_cell value);
yprof_query *query_live_at(yprof_query *input, int64_t time, yprof_error *error);
/* The blocks that are live at any moment from one time to another. */
yprof_query *query_live_between(yprof_query *input, int64_t from, int64_t to, yprof_error *error);
/* At an exact moment, such as a peak's, where several events may share one time. */
yprof_query *query_live_at_event(yprof_query *input, int64_t event, yprof_error *error);

typedef enum during_scope { SCOPE_USUAL, SCOPE_THREAD, SCOPE_PROCESS, SCOPE_ANY } during_scope;

yprof_query *query_during(yprof_query *input, yprof_query *periods, during_scope scope,
                          yprof_error *error);

/* Ties keep their order, and nil comes last. */
yprof_query *query_top(yprof_query *input, size_t count, size_t column);
yprof_query *query_sort(yprof_query *input, size_t column);
/* The first rows. Of a sort that has not run, it keeps only those. */
yprof_query *query_limit(yprof_query *input, size_t count);
yprof_query *query_slice(yprof_query *input, uint64_t skipped, uint64_t count);
yprof_query *query_columns(yprof_query *input, const size_t *columns, size_t count);

/* ---- Aggregates ---- */

typedef enum aggregate_kind {
    AGGREGATE_COUNT,
    AGGREGATE_SUM,
    AGGREGATE_MIN,
    AGGREGATE_MAX,
    AGGREGATE_MEAN,
    AGGREGATE_PERCENTILE,
    AGGREGATE_PEAK_BYTES,
    AGGREGATE_PEAK_BLOCKS,
    AGGREGATE_MEASURED, /* the count of values that are not nil */
} aggregate_kind;

typedef struct aggregate {
    const char *name;
    aggregate_kind kind;
    size_t column; /* NO_COLUMN for the count and the peaks */
    double percent;
} aggregate;

typedef struct grouping_request {
    const size_t *keys;
    size_t key_count;
    const aggregate *aggregates;
    size_t aggregate_count;
    bool with_amounts; /* `count` and the sum of each amount come first */
    bool lenient;      /* a sum that does not fit in 64 bits is nil, and no error */
} grouping_request;

/* A row for each key, in order of the keys; then a column for each aggregate. */
yprof_query *query_group(yprof_query *input, const grouping_request *request, yprof_error *error);
yprof_query *query_histogram(yprof_query *input, size_t column, yprof_error *error);
/* Computes the groupings of blocks that these queries start from, with one scan of each heap. */
bool query_compute_groups(yprof_query *const *queries, size_t count, yprof_error *error);
/* The number of rows, whatever their weights. */
bool query_row_count(const yprof_query *query, uint64_t *rows, yprof_error *error);

/* ---- Live bytes ---- */

typedef struct peak {
    yprof_cell bytes, time, blocks;
    int64_t event;
} peak;

bool query_peak(yprof_query *input, peak *found, yprof_error *error);
/* With a `key` other than NO_COLUMN, split among its `max_series` highest values and the rest. */
yprof_query *query_timeline(yprof_query *input, size_t steps, size_t key, size_t max_series,
                            yprof_error *error);

/* ---- Stacks and comparisons ---- */

/* NO_COLUMN weighs by count. */
yprof_query *query_tree(yprof_query *input, size_t column, bool inverted, size_t max_rows,
                        yprof_error *error);
yprof_query *query_diff(yprof_query *input, yprof_query *old, size_t column, yprof_error *error);

/* ---- Rows from elsewhere ---- */

/* Zeroed rows, for the caller to fill in through `computed` before the query is used. */
yprof_query *query_literal(dataset *data, const yprof_column *columns, size_t column_count,
                           size_t rows);

#endif
