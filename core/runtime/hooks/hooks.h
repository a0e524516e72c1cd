/* Applies the hook sets of yprof/hooks.h to every module, now and when one is loaded. */
#ifndef CORE_RUNTIME_HOOKS_HOOKS_H
#define CORE_RUNTIME_HOOKS_HOOKS_H

#include "protocol/hook_plans.h"

/* As yprof_runtime.hook. The runtime may add sets of its own, before hooks_start or hooks_prepare.
 */
void hooks_add(const yprof_hook_set *set);

/* As yprof_runtime.start_hooks. Only the first call does anything, and only if the image is being
 * recorded by then; the runtime's own constructor makes one. */
void hooks_start(void);

/* For a process whose threads are running, once it has joined a session. Starts every library that
 * has hooks and builds their stubs, but leaves it to the host to apply them: see
 * hooks/remote_patches.h. Modules that are loaded from now on are patched at once.
 *
 * Call it with the loader's lock held. It waits for the host, whose loop must run meanwhile, and
 * does not allocate. Call it again for each session. With `only_ask` it builds nothing, and does
 * not wait: it has the host make the plans, so that the next call finds them. */
void hooks_prepare(bool only_ask);

/* As yprof_runtime.is_hooked_module. */
bool hooks_cover(const yprof_hook_set *set, uint32_t groups, const void *address);

#endif
