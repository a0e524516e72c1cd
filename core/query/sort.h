/* All the rows of a query, or very many, in the order of a column. */
#ifndef CORE_QUERY_SORT_H
#define CORE_QUERY_SORT_H

#include "query/node.h"

typedef struct ranking {
    size_t column;
    size_t max_rows;
    bool descending;
} ranking;

/* Its details begin with a ranking, for the caller to fill in. */
yprof_query *sort_new(yprof_query *input);
bool query_is_sort(const yprof_query *query);
bool sort_has_run(const yprof_query *sort);

#endif
