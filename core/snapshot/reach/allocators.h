/* The memory of a stopped process's allocators, where only live blocks hold pointers that count. */
#ifndef CORE_SNAPSHOT_REACH_ALLOCATORS_H
#define CORE_SNAPSHOT_REACH_ALLOCATORS_H

#include "snapshot/stopped_process.h"

typedef struct allocator_ranges {
    memory_ranges mapped;
    memory_ranges own_blocks; /* live, but kept out of the figures */
    bool is_inferred;         /* no hook saw the mappings, so only glibc's heaps are known */
} allocator_ranges;

/* Release them even if it fails. */
bool allocators_find(const stopped_process *process, allocator_ranges *found, yprof_error *error);
void allocators_release(allocator_ranges *found);

#endif
