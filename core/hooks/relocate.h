/* Checks that an x86-64 function's entry can take a jump, and moves what that overwrites. */
#ifndef CORE_HOOKS_RELOCATE_H
#define CORE_HOOKS_RELOCATE_H

#include "hooks/module_file.h"

/* Fills in the patch's `function`, `skipped` and `moved`. Returns NULL, or else why it cannot be
 * done, as in "is too short". */
const char *relocate_entry(const module_file *module, const module_function *symbol,
                           planned_patch *patch);

#endif
