/* The verbs that sum millions of stacks up for a reader to explore. NO_COLUMN weighs by count. */
#ifndef CORE_QUERY_STACK_VERBS_H
#define CORE_QUERY_STACK_VERBS_H

#include "query/node.h"

/* The weight of the stacks that hold each function, file and module. */
yprof_query *query_name_totals(yprof_query *input, size_t column, yprof_error *error);

/* For each value of `key`, the `max_items` heaviest values of `item`. */
yprof_query *query_breakdown(yprof_query *input, size_t key, size_t item, size_t column,
                             size_t max_items, yprof_error *error);

enum { MAX_MOMENTS = 4000 };

typedef struct moment {
    int64_t time;
    int64_t height; /* such as the bytes that are live; of two moments, the higher is kept longer */
} moment;

typedef struct history_request {
    size_t column;
    const moment *moments; /* in rising order */
    size_t moment_count;
    bool running; /* the inverted tree grows from the functions that ran, not from the sites */
} history_request;

enum { HISTORY_TREE, HISTORY_INVERTED, HISTORY_MOMENTS, HISTORY_CELLS, HISTORY_PARTS };

/* Reads the rows now. The caller releases the parts, which docs/lua-api.md describes. */
bool query_history(yprof_query *input, const history_request *request,
                   yprof_query *parts[HISTORY_PARTS], yprof_error *error);

#endif
