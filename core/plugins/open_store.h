/* Opens traces in store plugins. `wrappers` are rules for names_add_rule. */
#ifndef CORE_PLUGINS_OPEN_STORE_H
#define CORE_PLUGINS_OPEN_STORE_H

#include "plugins/instance.h"

store store_of(const instance *store_plugin);

/* An open instance of the plugin `name` for the store at `path`, or NULL. */
instance *store_instance(const char *name, const char *path, yprof_error *error);

/* The last commit of an open store, which outlives the dataset. */
dataset *open_store_snapshot(instance *store_plugin, const string_list *wrappers,
                             yprof_error *error);

/* The trace at `path`, through an instance of the plugin `name` that the dataset owns. */
dataset *open_store(const char *name, const char *path, const string_list *wrappers,
                    yprof_error *error);

#endif
