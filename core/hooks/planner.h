/* Answers the runtime's requests for plans: see protocol/hook_plans.h. Loop thread. */
#ifndef CORE_HOOKS_PLANNER_H
#define CORE_HOOKS_PLANNER_H

#include <sys/types.h>
#include <yprof/support/map.h>

#include "protocol/hook_plans.h"

/* Zero it, and set the store. */
typedef struct hook_planner {
    plan_store *store;
    size_t plans, words; /* in the store */
    yprof_map sets;      /* by hash */
} hook_planner;

/* Takes a RECORD_HOOKS of this process. A NUL follows the data. */
void hook_planner_handle(hook_planner *self, pid_t pid, int64_t kind, const char *data,
                         size_t size);
void hook_planner_release(hook_planner *self);

/* As yprof_host.can_hook. */
bool hooks_can_work(void);

#endif
