/* A column in memory, at as few bits a cell as each run of CHUNK_ROWS cells needs, where any cell
 * can be read alone. */
#ifndef CORE_QUERY_PACKED_CELLS_H
#define CORE_QUERY_PACKED_CELLS_H

#include "query/node.h"

/* A zeroed one is empty. */
typedef struct packed_cells {
    YPROF_ARRAY(struct packed_run) runs;
    cell_array waiting; /* the cells after those of the runs */
    uint64_t count;
    cell_range range; /* of the cells that are not nil, once it is finished; min > max if none */
    size_t bytes;
} packed_cells;

void packed_add(packed_cells *self, const yprof_cell *cells, size_t count);
/* After the last cell is added, and before any is read. */
void packed_finish(packed_cells *self);
/* The cells of these rows; with NULL, of the rows from `first` on. */
void packed_read(const packed_cells *self, const uint32_t *rows, size_t first, size_t count,
                 yprof_cell *cells);
void packed_release(packed_cells *self);

#endif
