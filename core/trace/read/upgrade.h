/* All that the reader knows of older formats. Each step makes what was loaded look as the next
 * version would have stored it; the store itself is never changed. */
#ifndef CORE_TRACE_READ_UPGRADE_H
#define CORE_TRACE_READ_UPGRADE_H

#include "trace/read/trace.h"

enum { OLDEST_FORMAT = 1 };

/* How many of the fixed streams a version has. Its tables and heaps take the following ones. */
size_t fixed_streams_in(uint32_t version);

/* Call it once the columns and heaps are loaded, and before the tables are described. */
void upgrade_trace(trace *self, uint32_t version);

#endif
