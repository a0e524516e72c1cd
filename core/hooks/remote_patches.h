/* Applies and removes the patches of another process, all of whose threads are stopped. Each step
 * leaves the process able to run, whenever the host dies. */
#ifndef CORE_HOOKS_REMOTE_PATCHES_H
#define CORE_HOOKS_REMOTE_PATCHES_H

#include <yprof/error.h>
#include <yprof/support/array.h>

#include "protocol/hook_plans.h"

typedef struct remote_patch {
    uint64_t address; /* of the stub */
    patch_stub stub;
} remote_patch;

typedef struct remote_patches {
    int memory;
    YPROF_ARRAY(remote_patch) patches; /* in the order of applying */
} remote_patches;

/* `memory` is /proc/PID/mem, open for reading and writing, and stays the caller's. `table` is the
 * address of its stub_table. Read again at each stop, since modules come and go. Release it even
 * after a failure. */
bool remote_patches_read(remote_patches *self, int memory, uint64_t table, yprof_error *error);
void remote_patches_release(remote_patches *self);

/* Where a thread at `pc` must go on once the patches are applied: `pc` itself, or the same place in
 * the moved instructions. That is valid without the patches too, so move the threads first. */
uint64_t remote_patches_safe_pc(const remote_patches *self, uint64_t pc);

/* Both skip an entry that is in that state already, or whose module is gone. No thread needs moving
 * for a removal, since the stubs stay. */
bool remote_patches_apply(const remote_patches *self, yprof_error *error);
bool remote_patches_remove(const remote_patches *self, yprof_error *error);

#endif
