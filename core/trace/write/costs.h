/* The most bytes that rows can take in a store, however badly they compress. */
#ifndef CORE_TRACE_WRITE_COSTS_H
#define CORE_TRACE_WRITE_COSTS_H

#include "trace/store.h"

enum {
    /* A cell takes eight bytes at most. The rest pays for the call that stores a full chunk, or a
     * chunk of the journal that is closed because it is large. */
    CELL_COST = 10,
    COLUMN_COST = 34, /* its header */
    BLOCK_COST = 64,  /* a checksum, a count of rows, and a row in the journal's directory */
};

#define ROW_COST(row_type) (WIDTH(row_type) * CELL_COST)

static inline uint64_t block_cost(uint64_t rows, uint64_t width)
{
    return BLOCK_COST + width * (COLUMN_COST + rows * CELL_COST);
}

static inline uint64_t chunk_cost(uint64_t rows, uint64_t width)
{
    return block_cost(rows, width) + YPROF_STORE_CALL_COST;
}

#endif
