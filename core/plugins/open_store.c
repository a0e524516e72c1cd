#include "plugins/open_store.h"

#include "plugins/source_hint.h"
#include "query/sites.h"

store store_of(const instance *store_plugin)
{
    return (store){&store_plugin->plugin.store, store_plugin->state, instance_path(store_plugin)};
}

static dataset *open_dataset(instance *store_plugin, const string_list *wrappers,
                             void (*closed)(void *), yprof_error *error)
{
    trace *opened = trace_open(store_of(store_plugin), error_clear(error));
    if (!opened)
        return NULL;
    YPROF_EACH (pattern, wrappers)
        names_add_rule(opened->names, *pattern);
    dataset *data = dataset_new(opened, closed, store_plugin);
    dataset_set_source_hint(data, installed_source_hint);
    return data;
}

static void keep_open(void *store_plugin)
{
    (void)store_plugin;
}

dataset *open_store_snapshot(instance *store_plugin, const string_list *wrappers,
                             yprof_error *error)
{
    return open_dataset(store_plugin, wrappers, keep_open, error);
}

static void close_store(void *store_plugin)
{
    instance_free(store_plugin);
}

instance *store_instance(const char *name, const char *path, yprof_error *error)
{
    char *label = yprof_format("store \"%s\"", name);
    instance *store_plugin = instance_new(name, ROLE_STORE, label, error);
    free(label);
    if (store_plugin && instance_set(store_plugin, "path", path, error) &&
        instance_open(store_plugin, NULL, error))
        return store_plugin;
    instance_free(store_plugin);
    return NULL;
}

dataset *open_store(const char *name, const char *path, const string_list *wrappers,
                    yprof_error *error)
{
    instance *store_plugin = store_instance(name, path, error);
    dataset *data = store_plugin ? open_dataset(store_plugin, wrappers, close_store, error) : NULL;
    if (!data)
        instance_free(store_plugin);
    return data;
}
