/* Finds the interval around each of many times, in a table of any length. Only the chunks near
 * those times are in memory. */
#ifndef CORE_QUERY_INTERVAL_INDEX_H
#define CORE_QUERY_INTERVAL_INDEX_H

#include "query/intervals.h"
#include "query/query.h"

typedef struct interval_part {
    intervals rows;   /* in the order of intervals_sort, once `pieces` is ready */
    intervals pieces; /* each one's `id` is an index of `rows` */
    cell_range times; /* that the rows cover, also while they are not loaded */
    bool loaded;
    uint64_t last_use;
} interval_part;

/* A zeroed one has read nothing yet. */
typedef struct interval_index {
    /* One for each chunk, then one for the intervals that are long for their chunk. */
    YPROF_ARRAY(interval_part) parts;
    bool has_nil_scope;
    size_t loaded_chunks;
    uint64_t uses;
} interval_index;

/* A new query that only filters `table` or adds columns to it, and its columns. */
typedef yprof_query *interval_source_fn(dataset *data, const stored_table *table,
                                        interval_columns *columns, yprof_error *error);

typedef struct interval_lookup {
    dataset *data;
    const stored_table *table; /* NULL if there are no intervals */
    interval_source_fn *source;
    const yprof_cell *scopes, *times;
    size_t count;
    bool shared;    /* intervals in the scope nil hold in every scope */
    bool names;     /* gives names in place of ids */
    bool scattered; /* as in `derivation` */
} interval_lookup;

/* Sets a cell for each time: of the interval that intervals_flatten would choose, or nil. `cells`
 * may be `scopes` or `times`. */
bool interval_index_find(interval_index *self, const interval_lookup *lookup, yprof_cell *cells,
                         yprof_error *error);
void interval_index_release(interval_index *self);

#endif
