/* Which memory keeps blocks reachable, and whose it is. All memory is a root unless it is known not
 * to be, so a gap in that knowledge can hide a leak, but not show a false one. */
#ifndef CORE_SNAPSHOT_REACH_ROOTS_H
#define CORE_SNAPSHOT_REACH_ROOTS_H

#include "snapshot/reach/allocators.h"
#include "snapshot/reach/marks.h"

/* A mapping that the program made. */
typedef struct program_mapping {
    memory_range range;
    uint32_t location; /* + 1, of the code that made it; 0 if that is not known */
} program_mapping;

typedef YPROF_ARRAY(program_mapping) program_mappings;

typedef struct root_sources {
    scanned_process *target;
    const loaded_modules *modules;
    const program_mappings *mappings;
    const allocator_ranges *allocators;
} root_sources;

/* Marks all that the roots lead to. */
void roots_mark(const root_sources *sources, marks *marked);

#endif
