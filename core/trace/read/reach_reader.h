/* What snapshots said of a heap's blocks, sorted out by chunk of allocations. */
#ifndef CORE_TRACE_READ_REACH_READER_H
#define CORE_TRACE_READ_REACH_READER_H

#include "trace/read/trace.h"

typedef struct reach_reader reach_reader;

/* Loads the whole stream, of a heap with this many rows. NULL after an error. */
reach_reader *reach_reader_load(const trace *owner, uint64_t stream, uint64_t heap_rows,
                                yprof_error *error);
void reach_reader_free(reach_reader *self);

/* As heap_read and heap_range, for HEAP_REACH and HEAP_HOLDER. */
void reach_reader_read(const reach_reader *self, size_t chunk, heap_column column,
                       yprof_cell *cells);
cell_range reach_reader_range(const reach_reader *self, size_t chunk, heap_column column);

#endif
