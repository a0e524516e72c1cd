/* The plugins of a session: those that its plan names, and those that it implies. */
#ifndef CORE_SESSION_PLUGIN_SET_H
#define CORE_SESSION_PLUGIN_SET_H

#include "plugins/instance.h"
#include "session/plan.h"

typedef struct plugin_set {
    YPROF_ARRAY(instance *) instances;
    instance *store;
    bool temporary; /* the plan names no store */
    bool unread;    /* it is temporary, and no report or exporter needs it: it is never created */
} plugin_set;

/* Each plugin that is used in one of `wanted` roles. */
#define EACH_PLUGIN(item, from, wanted)                                                            \
    for (instance *item = plugin_set_next(from, NULL, wanted); item;                               \
         item = plugin_set_next(from, item, wanted))

instance *plugin_set_next(const plugin_set *self, const instance *after, unsigned wanted);

/* Loads the plugins, sets their options and the reports', and checks that they fit together. */
bool plugin_set_load(plugin_set *self, const plan *planned, yprof_error *error);
void plugin_set_release(plugin_set *self);

#endif
