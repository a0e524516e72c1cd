#include "plugins/instance.h"

#include "plugins/host_table.h"
#include "plugins/watches.h"

const yprof_option *instance_option(const instance *self, const char *key)
{
    YPROF_EACH (option, &self->options)
        if (strcmp(option->name, key) == 0)
            return option;
    return NULL;
}

static void store_value(instance *self, const yprof_option *option, option_value value)
{
    memcpy((char *)self->state + option->offset, &value, option_size(option->type));
}

bool instance_set(instance *self, const char *key, const char *text, yprof_error *error)
{
    const yprof_option *option = instance_option(self, key);
    if (!option) {
        string_list valid = {0};
        YPROF_EACH (each, &self->options)
            YPROF_PUSH(&valid, yprof_copy(each->name));
        return fail_unknown(error, "option", key, &valid);
    }
    option_value value;
    YPROF_PUSH(&self->texts, yprof_copy(text));
    if (!option_parse(option, YPROF_LAST(&self->texts), &value, error))
        return yprof_blame(error, "option \"%s\"", key);
    store_value(self, option, value);
    return true;
}

option_value instance_get(const instance *self, const char *key, yprof_option_type type)
{
    option_value value = {.integer = 0};
    const yprof_option *option = instance_option(self, key);
    if (option && option->type == type)
        memcpy(&value, (const char *)self->state + option->offset, option_size(type));
    return value;
}

const char *instance_path(const instance *self)
{
    return instance_get(self, "path", YPROF_OPT_TEXT).text;
}

/* The values of the host's options lie behind the plugin's state. */
static void add_host_option(instance *self, yprof_option option, size_t *state_size)
{
    if (instance_option(self, option.name))
        return;
    option.offset = *state_size;
    *state_size += sizeof(option_value);
    YPROF_PUSH(&self->options, option);
}

static bool declare_options(instance *self, yprof_error *error)
{
    size_t size = self->plugin.entry.state_size;
    for (const yprof_option *each = self->plugin.entry.options; each && each->name; each++) {
        if (each->type > YPROF_OPT_TEXT)
            return yprof_fail(error, "option \"%s\" has an unknown type", each->name);
        if (each->offset > size || option_size(each->type) > size - each->offset)
            return yprof_fail(error, "option \"%s\" lies outside of `state_size`", each->name);
        YPROF_PUSH(&self->options, *each);
    }
    if (self->roles & (ROLE_REPORT_SINK | ROLE_EXPORTER))
        add_host_option(self, (yprof_option){"path", YPROF_OPT_TEXT, .help = "the file to write"},
                        &size);
    add_host_option(
        self, (yprof_option){"enabled", YPROF_OPT_BOOL, "true", .help = "false leaves it out"},
        &size);
    self->state = yprof_zeroed(1, size);
    return true;
}

static bool set_defaults(instance *self, yprof_error *error)
{
    YPROF_EACH (option, &self->options) {
        if (option->fallback && !instance_set(self, option->name, option->fallback, error))
            return yprof_blame(error, "a bad default");
        if (!option->fallback && option->type != YPROF_OPT_BOOL && option->type != YPROF_OPT_TEXT)
            store_value(self, option, (option_value){.integer = YPROF_NIL});
    }
    return true;
}

instance *instance_new(const char *name, unsigned wanted, const char *label, yprof_error *error)
{
    instance *self = YPROF_NEW(instance, 1);
    self->host = host_table;
    self->label = yprof_copy(label);
    if (plugin_load(&self->plugin, name, wanted, error)) {
        self->roles = self->plugin.roles & wanted;
        if (declare_options(self, error) && set_defaults(self, error))
            return self;
    }
    instance_blame(self, error);
    instance_free(self);
    return NULL;
}

void instance_free(instance *self)
{
    if (!self)
        return;
    watches_stop(self);
    if (self->opened && self->plugin.entry.close)
        self->plugin.entry.close(self->state);
    watches_close(self);
    YPROF_EACH (each, &self->listeners)
        free(*each);
    YPROF_RELEASE(&self->listeners);
    YPROF_RELEASE(&self->options);
    string_list_release(&self->texts);
    free(self->state);
    free(self->label);
    free(self->plugin.path);
    free(self);
}

bool instance_open(instance *self, const services *offered, yprof_error *error)
{
    static const services none;
    self->services = offered ? offered : &none;
    self->opened = true;
    return INSTANCE_CALL(self, self->plugin.entry.open, error, &self->host);
}

yprof_error *error_clear(yprof_error *error)
{
    error->text[0] = '\0';
    return error;
}

bool instance_blame(const instance *self, yprof_error *error)
{
    if (!error->text[0])
        yprof_fail(error, "failed, and gave no cause");
    return yprof_blame(error, "%s", self->label);
}

void instance_explain_misuse(const instance *self, yprof_error *error)
{
    yprof_fail(error, "called a host function that works only %s", self->misuse);
}

bool instance_returned(const instance *self, bool ok, yprof_error *error)
{
    if (self->misuse)
        instance_explain_misuse(self, error);
    return (ok && !self->misuse) || instance_blame(self, error);
}

void instance_fail(instance *self, const yprof_error *error)
{
    self->failed = true;
    watches_stop(self);
    self->services->failed(self->services->context, error);
}

void instance_begin_reading(instance *self, dataset *data, FILE *stream)
{
    self->data = data;
    self->stream = stream;
}

void instance_end_reading(instance *self)
{
    while (self->cursors.count)
        self->host.close(&self->host, YPROF_LAST(&self->cursors));
    YPROF_EACH (query, &self->queries)
        query_release(*query);
    YPROF_RELEASE(&self->cursors);
    YPROF_RELEASE(&self->queries);
    self->data = NULL;
    self->stream = NULL;
}
