/* Tells a language's runtime from the user's functions that it runs. See docs/jit.md. */
#ifndef CORE_TRACE_RUNTIMES_H
#define CORE_TRACE_RUNTIMES_H

#include "trace/names.h"

/* Whether the location is part of a runtime or its standard library, or of the C library. */
bool names_in_runtime(yprof_names *names, uint32_t location_id);

static inline bool names_is_generated(const yprof_names *names, uint32_t location_id)
{
    return names->locations.items[location_id].flags & LOCATION_GENERATED;
}

#endif
