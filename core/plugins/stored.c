#include "plugins/stored.h"

store store_of(const instance *keeper)
{
    return (store){&keeper->plugin.store, keeper->state, keeper->created};
}

static dataset *open_dataset(instance *keeper, const string_list *wrappers, void (*closed)(void *),
                             yprof_error *error)
{
    trace *opened = trace_open(store_of(keeper), instance_blank(error));
    if (!opened) {
        const char *path = instance_get(keeper, "path", YPROF_OPT_TEXT).text;
        if (path && !strstr(error->text, path))
            yprof_blame(error, "%s", path);
        return NULL;
    }
    YPROF_EACH (pattern, wrappers)
        names_add_wrapper(opened->names, *pattern);
    return dataset_new(opened, closed, keeper);
}

static void keep_open(void *keeper)
{
    (void)keeper;
}

dataset *stored_snapshot(instance *keeper, const string_list *wrappers, yprof_error *error)
{
    return open_dataset(keeper, wrappers, keep_open, error);
}

static void close_store(void *keeper)
{
    instance_free(keeper);
}

dataset *stored_open(const char *name, const char *path, const string_list *wrappers,
                     yprof_error *error)
{
    char *label = yprof_format("store \"%s\"", name);
    instance *keeper = instance_new(name, ROLE_STORE, label, error);
    free(label);
    dataset *data = NULL;
    if (keeper && instance_set(keeper, "path", path, error) && instance_open(keeper, NULL, error))
        data = open_dataset(keeper, wrappers, close_store, error);
    if (!data)
        instance_free(keeper);
    return data;
}
