/* The suppressions that a program carries for LeakSanitizer. */
#ifndef CORE_SNAPSHOT_REACH_SUPPRESSIONS_H
#define CORE_SNAPSHOT_REACH_SUPPRESSIONS_H

#include "snapshot/reach/modules.h"

/* What the module's __lsan_default_suppressions returns, to be freed. The program's code is not
 * run, so this is NULL unless the function returns a constant or a global variable. */
char *default_suppressions(const stopped_process *process, const loaded_module *module);

#endif
