/* Stacks that differ only in their addresses, and so read the same, are one call path. */
#ifndef CORE_QUERY_CALL_PATHS_H
#define CORE_QUERY_CALL_PATHS_H

#include <yprof/support/map.h>

#include "trace/names.h"

/* A zeroed one is empty. */
typedef struct call_paths {
    yprof_interner texts;              /* a location's module and frames */
    YPROF_ARRAY(uint32_t) by_location; /* its text + 1 */
    yprof_map children;                /* a path and a text, to the path that they make */
    YPROF_ARRAY(uint32_t) by_stack;
    YPROF_ARRAY(uint32_t) unknown; /* scratch */
} call_paths;

/* The first stack that was asked for, or passed on the way, and reads as this one does. */
uint32_t call_path_of(call_paths *self, yprof_names *names, uint32_t stack);
void call_paths_release(call_paths *self);

#endif
