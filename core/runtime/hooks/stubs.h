/* Builds the stubs that patched entries jump to, and keeps their table. */
#ifndef CORE_RUNTIME_HOOKS_STUBS_H
#define CORE_RUNTIME_HOOKS_STUBS_H

#include <link.h>

#include "protocol/hook_plans.h"

extern stub_table stub_areas __attribute__((visibility("hidden")));

/* ---- One thread at a time ---- */

typedef struct stub_job {
    const struct link_map *module;
    const yprof_hook_set *set;
    uint32_t set_index;
    const hook_plan *plan;
    bool apply; /* else the entries are left to the host */
} stub_job;

/* Does nothing if the module has this set's stubs. Returns NULL, or why it failed. */
const char *stubs_build(const stub_job *job);
/* Closes the descriptor that building may have opened. */
void stubs_finish(void);
/* For a module that is gone, by the address of its dynamic section. */
void stubs_drop(uintptr_t module);

/* ---- Any thread, and signal handlers ---- */

/* The outermost stub of a function in a module that stays loaded meanwhile, or NULL. */
const patch_stub *stubs_find(uintptr_t function);

/* For a thread that a signal has interrupted in a stub: the place in the patched function that has
 * the same frame. Any other address stays as it is. */
uintptr_t stubs_original_pc(uintptr_t pc);

#define FORBIDDEN_BY_FILTER "the program's seccomp filter forbids it"

#endif
