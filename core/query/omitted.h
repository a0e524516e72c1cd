/* What a cut has left out of a query: one row, of `rows` and the sums of their main amounts. */
#ifndef CORE_QUERY_OMITTED_H
#define CORE_QUERY_OMITTED_H

#include "query/node.h"

/* Whether it ends in `top` or `limit`, but for `select` and `sort`. Nothing is read. */
bool query_may_omit(const yprof_query *query);
/* Gives NULL if no row was cut. */
bool query_omitted(yprof_query *query, yprof_query **omitted, yprof_error *error);
/* For a literal whose rows were cut already. `omitted` is a literal too. */
void query_set_omitted(yprof_query *literal, yprof_query *omitted);

bool query_is_slice(const yprof_query *query);
/* Whether it is a `top` or a `sort`; if so, by which column and of how many rows. */
bool query_is_ranking(const yprof_query *query, size_t *column, size_t *max_rows);

#endif
