/* The nodes that read a trace, and the choice between a heap's rows and its stored totals. */
#ifndef CORE_QUERY_SCAN_H
#define CORE_QUERY_SCAN_H

#include "query/verbs.h"

yprof_query *scan_table(dataset *data, const stored_table *table);
yprof_query *scan_heap(dataset *data, const stored_heap *heap);

/* Frames and passes with all their usual columns, and the preferred origin replacing others. */
yprof_query *scan_frames(dataset *data, const stored_table *table, yprof_error *error);
yprof_query *scan_passes(dataset *data, const stored_table *table, yprof_error *error);
/* Takes over `frames`. By image, for as long as each frame really lasted. */
yprof_query *frame_intervals(yprof_query *frames, interval_columns *columns);

/* The same rows with `frame`, `span` and `span_id`, if they have a time and a thread. */
yprof_query *add_enclosing_columns(yprof_query *rows, const stored_table *table);

/* From `time` and a thread. */
derive_fn derive_frame, derive_span;
enum { SPAN_NAME, SPAN_ID };

/* Whether these are all the blocks of a heap. */
bool is_whole_heap(const yprof_query *query);

bool query_is_filter(const yprof_query *query);

/* What a chain of filters asks of its rows. */
typedef struct filter_needs {
    YPROF_ARRAY(size_t) columns;
    bool at_peak;
    bool only_leaked;
} filter_needs;

/* Adds the needs of one node; false if it is not a filter. */
bool filter_add_needs(const yprof_query *query, filter_needs *needs);

/* How to read `query` to count it and sum its `bytes` by `keys`. Where stored totals can stand in
 * for the blocks, a row's weight is its count, and its `bytes` are those of all its blocks. */
read_mode plan_read_mode(const yprof_query *query, const size_t *keys, size_t key_count);

#endif
