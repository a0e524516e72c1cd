#include "session/overrides.h"

#include "base/paths.h"

static bool is_named(const instance *item, const char *name)
{
    const char *file = strrchr(item->plugin.path, '/') + 1;
    const size_t length = strlen(name);
    return strcmp(item->plugin.entry.name, name) == 0 || same_file(item->plugin.path, name) ||
           (strncmp(file, name, length) == 0 && strcmp(file + length, ".so") == 0);
}

static bool fail_unknown_key(const plugin_set *plugins, script *reports, const char *owner,
                             const char *key, yprof_error *error)
{
    string_list valid = script_settable(reports, owner != NULL);
    EACH_PLUGIN (item, plugins, ROLE_ANY) {
        const char *name = item->plugin.entry.name;
        if (owner) {
            YPROF_PUSH(&valid, yprof_copy(name));
            continue;
        }
        YPROF_EACH (option, &item->options) {
            if (item->roles & ROLE_EXPORTER)
                YPROF_PUSH(&valid, yprof_copy(option->name));
            else if (strcmp(option->name, key) == 0)
                YPROF_PUSH(&valid, yprof_format("%s.%s", name, key));
        }
    }
    fail_unknown(error, owner ? "plugin or report" : "option", owner ? owner : key, &valid);
    /* A flag such as --sample names a plugin that the user did not. */
    return owner && yprof_blame(error, "cannot set %s.%s", owner, key);
}

static bool deliver(const plugin_set *plugins, script *reports, const char *owner, const char *key,
                    const char *value, yprof_error *error)
{
    bool taken = false;
    EACH_PLUGIN (item, plugins, owner ? ROLE_ANY : ROLE_EXPORTER) {
        if (owner ? !is_named(item, owner) : !instance_option(item, key))
            continue;
        if (!instance_set(item, key, value, error))
            return instance_blame(item, error);
        taken = true;
    }
    return script_set(reports, owner, key, value, &taken, error) &&
           (taken || fail_unknown_key(plugins, reports, owner, key, error));
}

bool override_apply(const plugin_set *plugins, script *reports, const char *text,
                    yprof_error *error)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return yprof_fail(error, "--set %s: expected KEY=VALUE or PLUGIN.KEY=VALUE", text);
    char *name = yprof_format("%.*s", (int)(equals - text), text);
    char *dot = strrchr(name, '.');
    if (dot)
        *dot = '\0';
    const bool applied =
        deliver(plugins, reports, dot ? name : NULL, dot ? dot + 1 : name, equals + 1, error);
    free(name);
    return applied;
}
