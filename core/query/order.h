/* Puts rows in the order of a column, in linear time. */
#ifndef CORE_QUERY_ORDER_H
#define CORE_QUERY_ORDER_H

#include "query/node.h"

typedef struct keyed_row {
    uint64_t key;
    uint64_t row;
} keyed_row;

/* An unsigned sort key; nil sorts last. Keys of strings are only ids until order_texts. */
static inline uint64_t order_key(yprof_type type, bool descending, yprof_cell cell)
{
    const uint64_t bits = (uint64_t)(type == YPROF_FLOAT ? float_order(cell) : cell);
    return (descending ? -bits : bits) + INT64_MAX;
}

/* Turns the ascending keys of strings into keys that order them by their bytes. */
void order_texts(yprof_names *names, keyed_row *rows, size_t count);

/* Smallest key first; ties keep their order. Fails only when it is interrupted. */
bool order_sort(keyed_row *rows, size_t count, yprof_error *error);

#endif
