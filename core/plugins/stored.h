/* Opens traces in store plugins. `wrappers` are patterns for names_add_wrapper. */
#ifndef CORE_PLUGINS_STORED_H
#define CORE_PLUGINS_STORED_H

#include "plugins/instance.h"

#define DEFAULT_STORE "lmdb"

store store_of(const instance *keeper);

/* The last commit of an open store, which outlives the dataset. */
dataset *stored_snapshot(instance *keeper, const string_list *wrappers, yprof_error *error);

/* The trace at `path`, through an instance of the plugin `name` that the dataset owns. */
dataset *stored_open(const char *name, const char *path, const string_list *wrappers,
                     yprof_error *error);

#endif
