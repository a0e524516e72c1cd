/* Gets plans from the session's memory, and asks the host for those that are not there. One thread
 * at a time, in a critical section. */
#ifndef CORE_RUNTIME_HOOKS_PLANS_H
#define CORE_RUNTIME_HOOKS_PLANS_H

#include <link.h>

#include "protocol/hook_plans.h"

typedef struct known_set {
    const yprof_hook_set *set;
    uint64_t hash; /* 0 if it is too large to send */
    bool sent;     /* to the host, since this was last cleared */
} known_set;

known_set plans_know_set(const yprof_hook_set *set);

/* Identifies the module's file. */
uint64_t plans_module_key(const struct link_map *module);

/* Sends a request unless the plan is there, and does not wait. */
void plans_ask(known_set *set, const struct link_map *module, uint64_t key);

/* Waits for the plan, which lasts until the next call. NULL if the host gives none. `key` is
 * renewed if the file has changed. */
const hook_plan *plans_get(known_set *set, const struct link_map *module, uint64_t *key);

#endif
