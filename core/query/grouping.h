/* Numbers the distinct keys of rows 0, 1, 2, ... in the order first seen. */
#ifndef CORE_QUERY_GROUPING_H
#define CORE_QUERY_GROUPING_H

#include "query/node.h"

typedef struct grouping {
    const yprof_query *query;
    const size_t *keys;
    size_t key_count;

    size_t count;     /* without keys, 1 from the start */
    uint32_t *groups; /* of each row of the latest batch */

    struct key_state *states;
    /* The first keys may all follow from one stack, and are then worked out once for each. */
    size_t stack_keys;
    uint32_t *by_stack; /* by stack + 1, with nil as 0: the number of those keys + 1 */
    size_t stack_count;
} grouping;

/* `keys` must outlive it. */
grouping grouping_new(const yprof_query *query, const size_t *keys, size_t key_count);
void grouping_release(grouping *self);

/* Sets `groups`. */
bool grouping_assign(grouping *self, yprof_cursor *cursor, yprof_error *error);

/* One key's value in each group. */
const yprof_cell *grouping_values(const grouping *self, size_t key);
/* The groups in order of their keys. The caller frees it. */
uint32_t *grouping_order(const grouping *self, yprof_error *error);

#endif
