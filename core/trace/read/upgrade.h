/* All that the reader knows of older formats. Each step makes what was loaded look as the next
 * version would have stored it; the store itself is never changed. */
#ifndef CORE_TRACE_READ_UPGRADE_H
#define CORE_TRACE_READ_UPGRADE_H

#include "trace/read/trace.h"

enum { OLDEST_FORMAT = 1 };

/* How many of the fixed streams a version has. Its tables and heaps take the following ones. */
size_t fixed_streams_in(uint32_t version);

/* In format 1, string cells are ids of STREAM_STRINGS. */
bool tables_have_strings(uint32_t version);

/* In format 1, a heap's streams end with its totals, and in format 2 with its curves. */
size_t heap_parts_in(uint32_t version);

/* Format 1 has the heaps in a stream, where a later row replaces an earlier one. */
typedef YPROF_ARRAY(heap_row) heap_rows;
bool read_format_1_heaps(const trace *self, heap_rows *heaps, yprof_error *error);

/* Call it once the columns and heaps are loaded, and before the tables are described. */
void upgrade_trace(trace *self, uint32_t version);

#endif
