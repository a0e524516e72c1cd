/* The modules of a stopped process whose files can be read. */
#ifndef CORE_SNAPSHOT_REACH_MODULES_H
#define CORE_SNAPSHOT_REACH_MODULES_H

#include "snapshot/stopped_process.h"
#include "symbols/module_data.h"

typedef struct loaded_module {
    const char *path;
    uint64_t bias; /* an address in memory minus the same one in the file */
    const module_data *data;
} loaded_module;

typedef YPROF_ARRAY(loaded_module) loaded_modules;

/* Without yprof's own. To be released. */
loaded_modules modules_find(const stopped_process *process);

/* Whether its file's name starts with this. */
bool module_is(const loaded_module *self, const char *name);

#endif
