#include "plugins/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "base/paths.h"

char *role_names(unsigned roles, const char *between)
{
    static const char *const names[] = {"source", "batch sink", "store", "report sink", "exporter"};
    string_list list = {0};
    for (size_t i = 0; i < YPROF_COUNT(names); i++)
        if (roles >> i & 1)
            YPROF_PUSH(&list, yprof_copy(names[i]));
    char *joined = string_list_join(&list, between);
    string_list_release(&list);
    return joined;
}

/* Every role's struct starts with its size. */
static bool copy_role(plugin *self, role which, void *ours, size_t our_size, const void *theirs,
                      yprof_error *error)
{
    if (!theirs)
        return true;
    const size_t their_size = *(const size_t *)theirs;
    if (their_size <= sizeof(size_t)) {
        char *name = role_names(which, "");
        yprof_fail(error, "its %s does not set `size`", name);
        free(name);
        return false;
    }
    memcpy(ours, theirs, YPROF_MIN(our_size, their_size));
    self->roles |= which;
    return true;
}

#define COPY_ROLE(which, member)                                                                   \
    copy_role(self, which, &self->member, sizeof self->member, self->entry.member, error)

static bool check_required(const plugin *self, yprof_error *error)
{
    const yprof_store *store = &self->store;
    if (!self->entry.name || !*self->entry.name)
        return yprof_fail(error, "its yprof_entry has no name");
    if (!self->roles)
        return yprof_fail(error, "its yprof_entry has no role, such as `source` or `sink`");
    if (self->roles & ROLE_STORE && !(store->create && store->put && store->commit &&
                                      store->snapshot && store->get && store->release))
        return yprof_fail(
            error, "its store lacks a callback; only `room`, `list` and `remove` may be NULL");
    if (self->roles & ROLE_REPORT_SINK && !self->report_sink.render)
        return yprof_fail(error, "its report sink has no `render`");
    if (self->roles & ROLE_EXPORTER && !self->exporter.write)
        return yprof_fail(error, "its exporter has no `write`");
    return true;
}

static bool read_entry(plugin *self, const yprof_plugin *entry, yprof_error *error)
{
    if (!entry)
        return yprof_fail(error, "not a yprof plugin: it exports no yprof_entry");
    if (entry->abi != YPROF_ABI)
        return yprof_fail(error, "built for plugin ABI %u, but this yprof has ABI %d; rebuild it",
                          entry->abi, YPROF_ABI);
    if (entry->size <= offsetof(yprof_plugin, source))
        return yprof_fail(error, "its yprof_entry does not set `size`");
    memcpy(&self->entry, entry, YPROF_MIN(sizeof self->entry, entry->size));
    return COPY_ROLE(ROLE_SOURCE, source) && COPY_ROLE(ROLE_BATCH_SINK, sink) &&
           COPY_ROLE(ROLE_STORE, store) && COPY_ROLE(ROLE_REPORT_SINK, report_sink) &&
           COPY_ROLE(ROLE_EXPORTER, exporter) && check_required(self, error);
}

static bool load_file(plugin *self, const char *path, yprof_error *error)
{
    *self = (plugin){.path = realpath(path, NULL)};
    if (!self->path)
        return yprof_fail(error, "%s: %s", path, strerror(errno));
    void *library = dlopen(self->path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return yprof_fail(error, "cannot be loaded as a plugin: %s", dlerror());
    return read_entry(self, dlsym(library, "yprof_entry"), error) || yprof_blame(error, "%s", path);
}

static char *find(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (strchr(name, '/') || (dot && strcmp(dot, ".so") == 0))
        return yprof_copy(name);
    string_list folders = search_folders(YPROF_PLUGIN_DIR);
    char *path = NULL;
    for (size_t i = 0; i < folders.count && !path; i++) {
        path = yprof_format("%s/%s.so", folders.items[i], name);
        if (access(path, F_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    string_list_release(&folders);
    return path;
}

bool plugin_is_installed(const char *name)
{
    char *path = find(name);
    const bool found = path != NULL;
    free(path);
    return found;
}

static bool load_named(plugin *self, const char *name, bool *found, yprof_error *error)
{
    *self = (plugin){0};
    char *path = find(name);
    *found = path != NULL;
    const bool loaded = path && load_file(self, path, error);
    free(path);
    return loaded;
}

string_list plugin_candidates(void)
{
    string_list folders = search_folders(YPROF_PLUGIN_DIR);
    string_list files = names_in_folders(&folders, ".so");
    string_list names = {0};
    YPROF_EACH (name, &files)
        if (strncmp(*name, "lib", 3) != 0)
            YPROF_PUSH(&names, yprof_copy(*name));
    string_list_release(&files);
    string_list_release(&folders);
    return names;
}

static string_list names_with_role(unsigned wanted)
{
    string_list candidates = plugin_candidates();
    string_list names = {0};
    YPROF_EACH (name, &candidates) {
        plugin each;
        bool found = false;
        yprof_error ignored;
        if (load_named(&each, *name, &found, &ignored) && each.roles & wanted)
            YPROF_PUSH(&names, yprof_copy(*name));
        free(each.path);
    }
    string_list_release(&candidates);
    return names;
}

bool plugin_load(plugin *self, const char *name, unsigned wanted, yprof_error *error)
{
    bool found = false;
    const bool loaded = load_named(self, name, &found, error);
    if (loaded && self->roles & wanted)
        return true;
    if (loaded || !found) {
        char *kinds = role_names(found ? self->roles : 0, " and ");
        string_list valid = names_with_role(wanted);
        char *names = string_list_join(&valid, ", ");
        yprof_fail(error, "%s%s; valid names: %s",
                   found ? "does not fit here, as its role is " : "no such plugin", kinds, names);
        free(names);
        free(kinds);
        string_list_release(&valid);
    }
    free(self->path);
    self->path = NULL;
    return false;
}
