/* The rows of a computed node, while their number is not known. A zeroed one is empty. */
#ifndef CORE_QUERY_ROW_LIST_H
#define CORE_QUERY_ROW_LIST_H

#include "query/node.h"

enum { ROW_LIST_WIDTH = 8 };

typedef struct row_list {
    cell_array columns[ROW_LIST_WIDTH];
} row_list;

/* Returns the row's number, from 1. */
static inline yprof_cell row_list_add(row_list *self, const yprof_cell row[ROW_LIST_WIDTH])
{
    for (size_t column = 0; column < ROW_LIST_WIDTH; column++)
        YPROF_PUSH(&self->columns[column], row[column]);
    return (yprof_cell)self->columns[0].count;
}

/* Moves the first `count` columns to a result, and frees the rest. */
static inline void row_list_finish(row_list *self, size_t count, result *rows)
{
    rows->rows = self->columns[0].count;
    for (size_t column = 0; column < ROW_LIST_WIDTH; column++) {
        YPROF_RESERVE(&self->columns[column], 1);
        if (column < count)
            rows->columns[column] = self->columns[column].items;
        else
            YPROF_RELEASE(&self->columns[column]);
    }
}

#endif
