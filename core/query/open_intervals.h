/* `live_at`, `peak` and `timeline` on a table of intervals. A row is live from its `time` up to but
 * not including `time + duration`. */
#ifndef CORE_QUERY_OPEN_INTERVALS_H
#define CORE_QUERY_OPEN_INTERVALS_H

#include "query/verbs.h"

/* Whether the rows are ungrouped intervals of a source's table. The others here need that. */
bool has_intervals(const yprof_query *query);

yprof_query *intervals_live_at(yprof_query *input, int64_t time);
/* By `bytes`, if the rows have that amount, or else by their number. */
bool intervals_peak(const yprof_query *input, peak *found, yprof_error *error);
/* The peak of the whole table that the rows come from. */
bool intervals_table_peak(const yprof_query *input, peak *found, yprof_error *error);
/* `time`, and the highest `count` and `bytes` in each step. */
yprof_query *intervals_timeline(yprof_query *input, size_t steps);

#endif
