#include "trace/vectors.h"

WIDE_VECTORS static void fill(yprof_cell *cells, size_t count, yprof_cell value)
{
    for (size_t i = 0; i < count; i++)
        cells[i] = value;
}

void fill_cells(yprof_cell *cells, size_t count, yprof_cell value)
{
    fill(cells, count, value);
}
