/* Names the locations of a stored trace again, from the files that can be found now. */
#ifndef CORE_SYMBOLS_SYMBOLIZE_H
#define CORE_SYMBOLS_SYMBOLIZE_H

#include "symbols/debug_file.h"
#include "trace/names.h"

/* One build of a module. The texts are string ids. */
typedef struct module_outcome {
    uint32_t path;
    uint32_t build_id; /* 0 if it has none */
    size_t improved;   /* locations that gained a name or a line */
    size_t unnamed;    /* those that still have no name */
} module_outcome;

typedef YPROF_ARRAY(module_outcome) module_outcomes;

/* Describes a location again only if that adds to what is known. Release the result. */
module_outcomes symbolize(yprof_names *names, debug_places *places, bool system_debug_info);

#endif
