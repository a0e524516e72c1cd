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

WIDE_VECTORS static uint64_t unite(const yprof_cell *cells, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)cells[i];
    return bits;
}

uint64_t cells_union(const yprof_cell *cells, size_t count)
{
    return unite(cells, count);
}
