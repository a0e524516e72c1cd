#include "session/plan.h"

#include <limits.h>
#include <signal.h>

#include "plugins/options.h"
#include "program/procfs.h"
#include "query/sites.h"

static void use_release(plugin_use *self)
{
    YPROF_EACH (each, &self->settings) {
        free(each->key);
        free(each->text);
        free(each->time);
        free(each->where);
    }
    YPROF_RELEASE(&self->settings);
    free(self->name);
    free(self->where);
}

void plan_release(plan *self)
{
    script_free(self->script);
    YPROF_EACH (each, &self->uses)
        use_release(each);
    YPROF_RELEASE(&self->uses);
    string_list_release(&self->run);
    string_list_release(&self->overrides);
    string_list_release(&self->wrappers);
    free(self->attach_command);
    free(self->attach_name);
    free(self->open);
    free(self->store_path);
}

plugin_use *plan_use(plan *self, use_kind kind, const char *name, const char *where)
{
    YPROF_PUSH(&self->uses, (plugin_use){kind, yprof_copy(name), yprof_copy(where)});
    return &YPROF_LAST(&self->uses);
}

void use_set(plugin_use *self, const char *key, const char *text, const char *time,
             const char *where)
{
    YPROF_PUSH(&self->settings,
               (setting){yprof_copy(key), yprof_copy(text), yprof_copy(time), yprof_copy(where)});
}

static bool set_time(int64_t *time, const char *text, yprof_error *error)
{
    option_value value;
    if (!option_parse(&(yprof_option){.type = YPROF_OPT_TIME}, text, &value, error))
        return false;
    *time = value.integer;
    return *time > 0 || yprof_fail(error, "the time must be above 0");
}

static bool set_signal(int *number, const char *text, yprof_error *error)
{
    const yprof_option option = {.type = YPROF_OPT_TEXT, .choices = "USR1|USR2"};
    option_value value;
    if (!option_parse(&option, strncmp(text, "SIG", 3) == 0 ? text + 3 : text, &value, error))
        return false;
    *number = strcmp(value.text, "USR1") == 0 ? SIGUSR1 : SIGUSR2;
    return true;
}

static bool set_flag(bool *flag, const char *text, yprof_error *error)
{
    option_value value;
    if (!option_parse(&(yprof_option){.type = YPROF_OPT_BOOL}, text, &value, error))
        return false;
    *flag = value.flag;
    return true;
}

static bool set_attach(plan *self, const char *text, yprof_error *error)
{
    char *end = NULL;
    const long long pid = strtoll(text, &end, 10);
    end += strspn(end, " \t\r\n"); /* as a pid file ends */
    if (*end >= '0' && *end <= '9')
        return yprof_fail(error, "name one process, not several");
    if (*end || pid <= 0 || pid > INT_MAX)
        return yprof_fail(error, "\"%s\" is not a process id; `pidof NAME` finds one", text);
    self->attach = (pid_t)pid;
    free(self->attach_command);
    free(self->attach_name);
    self->attach_command = procfs_command(procfs_living_thread(self->attach));
    self->attach_name = procfs_name(self->attach);
    return true;
}

static bool add_site_modes(plan *self, const char *text, yprof_error *error)
{
    string_list modes = {0};
    string_list_split(&modes, text, ",");
    bool ok = true;
    YPROF_EACH (mode, &modes) {
        ok = ok && check_site_mode(*mode, error);
        YPROF_PUSH(&self->wrappers, yprof_format("%c%s", RULE_MODE, *mode));
    }
    string_list_release(&modes);
    return ok;
}

bool plan_set(plan *self, const char *key, const char *text, const char *time, yprof_error *error)
{
    if (strcmp(key, "attach") == 0)
        return set_attach(self, text, error);
    if (strcmp(key, "duration") == 0)
        return set_time(&self->duration, time, error);
    if (strcmp(key, "every") == 0)
        return set_time(&self->every, time, error);
    if (strcmp(key, "signal") == 0)
        return set_signal(&self->signal, text, error);
    if (strcmp(key, "debug_info") == 0)
        return set_flag(&self->debug_info, text, error);
    if (strcmp(key, "snapshots") == 0) {
        bool wanted = true;
        const bool valid = set_flag(&wanted, text, error);
        self->no_snapshots = !wanted;
        return valid;
    }
    if (strcmp(key, "frames") == 0)
        return set_flag(&self->frames, text, error);
    if (strcmp(key, "wrappers") == 0) {
        YPROF_PUSH(&self->wrappers, yprof_copy(text));
        return true;
    }
    if (strcmp(key, "no_wrappers") == 0) {
        YPROF_PUSH(&self->wrappers, yprof_format("%c%s", RULE_KEEP, text));
        return true;
    }
    if (strcmp(key, "sites") == 0)
        return add_site_modes(self, text, error);
    free(self->open);
    self->open = yprof_copy(text);
    return true;
}
