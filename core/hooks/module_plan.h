/* Decides which entries of one module get which hooks. */
#ifndef CORE_HOOKS_MODULE_PLAN_H
#define CORE_HOOKS_MODULE_PLAN_H

#include "hooks/wanted.h"

typedef struct module_plan {
    YPROF_ARRAY(planned_patch) patches;
    uint64_t groups;
    char missed[MAX_MISSED_TEXT]; /* the first thing that cannot be hooked, to follow a command */
} module_plan;

/* `module` is NULL if it could not be read. Release the patches. */
module_plan module_plan_make(const wanted_set *set, const module_file *module, const char *path);

#endif
