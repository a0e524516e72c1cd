/* Stacks that differ only in their addresses, and so read the same, are one call path. */
#ifndef CORE_QUERY_CALL_PATHS_H
#define CORE_QUERY_CALL_PATHS_H

#include "trace/names.h"

/* By stack: the lowest that reads as it does. A zeroed one is empty. */
typedef YPROF_ARRAY(uint32_t) call_paths;

/* Makes it cover every stack so far. */
void call_paths_update(call_paths *self, yprof_names *names);

#endif
