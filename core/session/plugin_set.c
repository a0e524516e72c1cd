#include "session/plugin_set.h"

#include "session/overrides.h"

enum { SINK_ROLES = ROLE_STORE | ROLE_BATCH_SINK | ROLE_REPORT_SINK };

static const struct {
    const char *word;
    unsigned roles;
} kinds[] = {
    [USE_SOURCE] = {"source", ROLE_SOURCE},       [USE_SINK] = {"sink", SINK_ROLES | ROLE_EXPORTER},
    [USE_FORMAT] = {"format", ROLE_REPORT_SINK},  [USE_STORE] = {"store", ROLE_STORE},
    [USE_EXPORTER] = {"exporter", ROLE_EXPORTER},
};

instance *plugin_set_next(const plugin_set *self, const instance *after, unsigned wanted)
{
    YPROF_EACH (item, &self->instances) {
        if (!after && (*item)->roles & wanted)
            return *item;
        if (*item == after)
            after = NULL;
    }
    return NULL;
}

static bool apply(instance *item, const setting *given, yprof_error *error)
{
    const yprof_option *option = instance_option(item, given->key);
    const bool is_time = option && option->type == YPROF_OPT_TIME;
    return instance_set(item, given->key, is_time ? given->time : given->text, error);
}

static bool has(const plugin_set *self, const char *name, unsigned roles)
{
    EACH_PLUGIN (item, self, roles)
        if (strcmp(item->plugin.entry.name, name) == 0)
            return true;
    return false;
}

static bool add(plugin_set *self, const plugin_use *used, yprof_error *error)
{
    const char *word = kinds[used->kind].word;
    char *label = yprof_format("%s%s \"%s\"", used->where, word, used->name);
    instance *item = instance_new(used->name, kinds[used->kind].roles, label, error);
    free(label);
    if (!item)
        return false;
    /* It would record everything twice. */
    const bool repeated = used->kind == USE_SOURCE && !used->settings.count &&
                          has(self, item->plugin.entry.name, ROLE_SOURCE);
    YPROF_PUSH(&self->instances, item);
    if (repeated)
        return yprof_fail(error, "%s: it is named twice", item->label);
    if (item->roles & SINK_ROLES)
        item->roles &= SINK_ROLES;
    YPROF_EACH (given, &used->settings)
        if (!apply(item, given, error))
            return yprof_blame(error, "%s%s \"%s\"", given->where, word, used->name);
    return true;
}

static bool add_default(plugin_set *self, use_kind kind, const char *name, yprof_error *error)
{
    return has(self, name, kinds[kind].roles) ||
           add(self, &(plugin_use){kind, (char *)name, ""}, error);
}

static bool is_enabled(const instance *item)
{
    return instance_option(item, "enabled")->type != YPROF_OPT_BOOL ||
           instance_get(item, "enabled", YPROF_OPT_BOOL).flag;
}

static bool add_default_sources(plugin_set *self, yprof_error *error)
{
    bool named = false;
    EACH_PLUGIN (source, self, ROLE_SOURCE)
        named |= is_enabled(source);
    string_list names = {0};
    string_list_split(&names, named ? BACKGROUND_SOURCES : DEFAULT_SOURCE "," BACKGROUND_SOURCES,
                      ",");
    bool added = true;
    YPROF_EACH (name, &names)
        added = added && add_default(self, USE_SOURCE, *name, error);
    string_list_release(&names);
    return added;
}

/* A program uses one graphics API at most, so such a source is told that it may find nothing. */
static bool add_frame_source(plugin_set *self, const char *name, yprof_error *error)
{
    if (has(self, name, ROLE_SOURCE) || !plugin_is_installed(name))
        return true;
    if (!add_default(self, USE_SOURCE, name, error))
        return false;
    instance *added = YPROF_LAST(&self->instances);
    return !instance_option(added, "optional") || instance_set(added, "optional", "true", error) ||
           instance_blame(added, error);
}

static bool add_frame_sources(plugin_set *self, const plan *planned, yprof_error *error)
{
    if (!plan_records_program(planned))
        return yprof_fail(error, "`frames` needs a program to run");
    string_list names = {0};
    string_list_split(&names, FRAME_SOURCES, ",");
    bool added = true;
    YPROF_EACH (name, &names)
        added = added && add_frame_source(self, *name, error);
    string_list_release(&names);
    return added;
}

static void drop_disabled(plugin_set *self)
{
    size_t kept = 0;
    YPROF_EACH (item, &self->instances) {
        if (is_enabled(*item))
            self->instances.items[kept++] = *item;
        else
            instance_free(*item);
    }
    self->instances.count = kept;
}

static bool add_default_store(plugin_set *self, const plan *planned, yprof_error *error)
{
    if (plugin_set_next(self, NULL, ROLE_STORE))
        return true;
    self->temporary = !planned->open && !planned->keep_store;
    return add_default(self, USE_STORE, DEFAULT_STORE, error);
}

/* Reports need a sink, a report sink needs a report, and a session needs some result. */
static bool add_default_reports(plugin_set *self, const plan *planned, yprof_error *error)
{
    const bool reports = script_report_count(planned->script) > 0;
    const bool unused_store = self->temporary || planned->open;
    const bool silent =
        !plugin_set_next(self, NULL, ROLE_REPORT_SINK) &&
        (reports ||
         (unused_store && !plugin_set_next(self, NULL, ROLE_BATCH_SINK | ROLE_EXPORTER)));
    if ((silent || planned->overview) && !add_default(self, USE_FORMAT, DEFAULT_FORMAT, error))
        return false;
    return reports || !plugin_set_next(self, NULL, ROLE_REPORT_SINK) ||
           script_add_report(planned->script, "summary", error);
}

static bool configure_store(plugin_set *self, const plan *planned, yprof_error *error)
{
    instance *store_plugin = self->store = plugin_set_next(self, NULL, ROLE_STORE);
    const instance *second = plugin_set_next(self, store_plugin, ROLE_STORE);
    if (second)
        return yprof_fail(error, "%s: a session has one store, and that is \"%s\"", second->label,
                          store_plugin->plugin.entry.name);
    if (planned->open && instance_path(store_plugin) &&
        strcmp(instance_path(store_plugin), planned->open) != 0)
        return yprof_fail(error, "%s: with `open`, the store is read and takes no other path",
                          store_plugin->label);
    if (planned->open)
        store_plugin->roles &= ~(unsigned)ROLE_BATCH_SINK;
    const char *path = planned->open ? planned->open : planned->store_path;
    self->temporary &= !instance_path(store_plugin);
    self->unread = self->temporary && !script_report_count(planned->script) &&
                   !plugin_set_next(self, NULL, ROLE_EXPORTER);
    return ((!path || instance_set(store_plugin, "path", path, error)) &&
            (!planned->overwrite || instance_set(store_plugin, "overwrite", "true", error))) ||
           instance_blame(store_plugin, error);
}

static bool check_inputs(const plugin_set *self, const plan *planned, yprof_error *error)
{
    const bool runs = plan_records_program(planned);
    if (planned->attach && (planned->run.count || planned->open))
        return yprof_fail(error, "a session that attaches to a process has no `run` and no `open`");
    if (planned->open && runs)
        return yprof_fail(error, "a session either opens a store or runs a program, not both");
    if (!runs && (planned->duration || planned->every || planned->signal))
        return yprof_fail(error, "`duration`, `every` and `signal` need a program to run");
    EACH_PLUGIN (item, self, ROLE_SOURCE | ROLE_BATCH_SINK) {
        const bool source = item->roles & ROLE_SOURCE;
        if (planned->open && (source || item->roles == ROLE_BATCH_SINK))
            return yprof_fail(error, "%s: works only while recording, but the session opens %s",
                              item->label, planned->open);
        if (source && runs && item->plugin.source.read)
            return yprof_fail(error,
                              "%s: reads a file, and cannot watch a program; use `yprof import`",
                              item->label);
        if (source && !runs && !item->plugin.source.read)
            return yprof_fail(error, "%s: watches a program, but there is no program to run",
                              item->label);
    }
    return runs || planned->open || plugin_set_next(self, NULL, ROLE_SOURCE) ||
           yprof_fail(error, "the session has no program to `run`, no store to `open` and no "
                             "source that reads a file");
}

bool plugin_set_load(plugin_set *self, const plan *planned, yprof_error *error)
{
    YPROF_EACH (used, &planned->uses)
        if (!add(self, used, error))
            return false;
    if (planned->frames && !add_frame_sources(self, planned, error))
        return false;
    if ((plan_records_program(planned) && !add_default_sources(self, error)) ||
        !add_default_store(self, planned, error) || !add_default_reports(self, planned, error))
        return false;
    YPROF_EACH (override, &planned->overrides)
        if (!override_apply(self, planned->script, *override, error))
            return false;
    drop_disabled(self);
    return check_inputs(self, planned, error) && add_default_store(self, planned, error) &&
           configure_store(self, planned, error);
}

void plugin_set_release(plugin_set *self)
{
    while (self->instances.count)
        instance_free(self->instances.items[--self->instances.count]);
    YPROF_RELEASE(&self->instances);
}
