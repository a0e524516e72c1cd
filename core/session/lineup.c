#include "session/lineup.h"

#include "plugins/stored.h"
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

static const char *const companions[] = {"client", "proc"};

instance *lineup_next(const lineup *self, const instance *after, unsigned wanted)
{
    YPROF_EACH (member, &self->members) {
        if (!after && (*member)->roles & wanted)
            return *member;
        if (*member == after)
            after = NULL;
    }
    return NULL;
}

const char *member_path(const instance *member)
{
    return instance_get(member, "path", YPROF_OPT_TEXT).text;
}

static bool apply(instance *member, const setting *given, yprof_error *error)
{
    const yprof_option *option = instance_option(member, given->key);
    const bool is_time = option && option->type == YPROF_OPT_TIME;
    return instance_set(member, given->key, is_time ? given->time : given->text, error);
}

static bool has(const lineup *self, const char *name, unsigned roles)
{
    EACH_MEMBER (member, self, roles)
        if (strcmp(member->plugin.entry.name, name) == 0)
            return true;
    return false;
}

static bool add(lineup *self, const use *used, yprof_error *error)
{
    const char *word = kinds[used->kind].word;
    char *label = yprof_format("%s%s \"%s\"", used->where, word, used->name);
    instance *member = instance_new(used->name, kinds[used->kind].roles, label, error);
    free(label);
    if (!member)
        return false;
    /* It would record everything twice. */
    const bool repeated = used->kind == USE_SOURCE && !used->settings.count &&
                          has(self, member->plugin.entry.name, ROLE_SOURCE);
    YPROF_PUSH(&self->members, member);
    if (repeated)
        return yprof_fail(error, "%s: it is named twice", member->label);
    if (member->roles & SINK_ROLES)
        member->roles &= SINK_ROLES;
    YPROF_EACH (given, &used->settings)
        if (!apply(member, given, error))
            return yprof_blame(error, "%s%s \"%s\"", given->where, word, used->name);
    return true;
}

static bool imply(lineup *self, use_kind kind, const char *name, yprof_error *error)
{
    return has(self, name, kinds[kind].roles) || add(self, &(use){kind, (char *)name, ""}, error);
}

static bool is_enabled(const instance *member)
{
    return instance_option(member, "enabled")->type != YPROF_OPT_BOOL ||
           instance_get(member, "enabled", YPROF_OPT_BOOL).flag;
}

static bool imply_sources(lineup *self, yprof_error *error)
{
    bool named = false;
    EACH_MEMBER (source, self, ROLE_SOURCE)
        named |= is_enabled(source);
    if (!named && !imply(self, USE_SOURCE, "malloc", error))
        return false;
    for (size_t i = 0; i < YPROF_COUNT(companions); i++)
        if (!imply(self, USE_SOURCE, companions[i], error))
            return false;
    return true;
}

static void drop_disabled(lineup *self)
{
    size_t kept = 0;
    YPROF_EACH (member, &self->members) {
        if (is_enabled(*member))
            self->members.items[kept++] = *member;
        else
            instance_free(*member);
    }
    self->members.count = kept;
}

static bool imply_store(lineup *self, const plan *planned, yprof_error *error)
{
    if (lineup_next(self, NULL, ROLE_STORE))
        return true;
    self->temporary = !planned->open && !planned->keep_store;
    return imply(self, USE_STORE, DEFAULT_STORE, error);
}

/* Reports need a sink, a report sink needs a report, and a session needs some result. */
static bool imply_reports(lineup *self, const plan *planned, yprof_error *error)
{
    const bool reports = script_report_count(planned->script) > 0;
    const bool unused_store = self->temporary || planned->open;
    const bool silent =
        !lineup_next(self, NULL, ROLE_REPORT_SINK) &&
        (reports || (unused_store && !lineup_next(self, NULL, ROLE_BATCH_SINK | ROLE_EXPORTER)));
    if ((silent || planned->overview) && !imply(self, USE_FORMAT, "text", error))
        return false;
    return reports || !lineup_next(self, NULL, ROLE_REPORT_SINK) ||
           script_add_report(planned->script, "summary", error);
}

static bool settle_store(lineup *self, const plan *planned, yprof_error *error)
{
    instance *keeper = self->store = lineup_next(self, NULL, ROLE_STORE);
    const instance *second = lineup_next(self, keeper, ROLE_STORE);
    if (second)
        return yprof_fail(error, "%s: a session has one store, and that is \"%s\"", second->label,
                          keeper->plugin.entry.name);
    if (planned->open && member_path(keeper) && strcmp(member_path(keeper), planned->open) != 0)
        return yprof_fail(error, "%s: with `open`, the store is read and takes no other path",
                          keeper->label);
    if (planned->open)
        keeper->roles &= ~(unsigned)ROLE_BATCH_SINK;
    const char *path = planned->open ? planned->open : planned->store_path;
    self->temporary &= !member_path(keeper);
    self->unread = self->temporary && !script_report_count(planned->script) &&
                   !lineup_next(self, NULL, ROLE_EXPORTER);
    return ((!path || instance_set(keeper, "path", path, error)) &&
            (!planned->overwrite || instance_set(keeper, "overwrite", "true", error))) ||
           instance_blame(keeper, error);
}

static bool check_inputs(const lineup *self, const plan *planned, yprof_error *error)
{
    const bool runs = planned->run.count > 0;
    if (planned->open && runs)
        return yprof_fail(error, "a session either opens a store or runs a program, not both");
    if (!runs && (planned->duration || planned->every || planned->signal))
        return yprof_fail(error, "`duration`, `every` and `signal` need a program to run");
    EACH_MEMBER (member, self, ROLE_SOURCE | ROLE_BATCH_SINK) {
        const bool source = member->roles & ROLE_SOURCE;
        if (planned->open && (source || member->roles == ROLE_BATCH_SINK))
            return yprof_fail(error, "%s: works only while recording, but the session opens %s",
                              member->label, planned->open);
        if (source && runs && member->plugin.source.read)
            return yprof_fail(error,
                              "%s: reads a file, and cannot watch a program; use `yprof import`",
                              member->label);
        if (source && !runs && !member->plugin.source.read)
            return yprof_fail(error, "%s: watches a program, but there is no program to run",
                              member->label);
    }
    return runs || planned->open || lineup_next(self, NULL, ROLE_SOURCE) ||
           yprof_fail(error, "the session has no program to `run`, no store to `open` and no "
                             "source that reads a file");
}

bool lineup_assemble(lineup *self, const plan *planned, yprof_error *error)
{
    YPROF_EACH (used, &planned->uses)
        if (!add(self, used, error))
            return false;
    if ((planned->run.count && !imply_sources(self, error)) || !imply_store(self, planned, error) ||
        !imply_reports(self, planned, error))
        return false;
    YPROF_EACH (override, &planned->overrides)
        if (!override_apply(self, planned->script, *override, error))
            return false;
    drop_disabled(self);
    return check_inputs(self, planned, error) && imply_store(self, planned, error) &&
           settle_store(self, planned, error);
}

void lineup_release(lineup *self)
{
    while (self->members.count)
        instance_free(self->members.items[--self->members.count]);
    YPROF_RELEASE(&self->members);
}
