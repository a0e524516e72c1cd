#include "program/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "protocol/handshake.h"
#include "protocol/shared_layout.h"

static void add_variable(environment *self, char *variable)
{
    YPROF_RESERVE(&self->variables, self->variables.count + 2);
    if (variable)
        self->variables.items[self->variables.count++] = variable;
    self->variables.items[self->variables.count] = NULL;
}

void environment_open(environment *self)
{
    add_variable(self, NULL);
    for (char **variable = environ; variable && *variable; variable++)
        add_variable(self, yprof_copy(*variable));
}

void environment_close(environment *self)
{
    YPROF_EACH (variable, &self->variables)
        free(*variable);
    YPROF_EACH (library, &self->libraries)
        free(*library);
    YPROF_EACH (file, &self->files)
        close(*file);
    YPROF_EACH (folder, &self->folders)
        close(*folder);
    YPROF_RELEASE(&self->variables);
    YPROF_RELEASE(&self->libraries);
    YPROF_RELEASE(&self->settings);
    YPROF_RELEASE(&self->files);
    YPROF_RELEASE(&self->folders);
}

static char **find_variable(const environment *self, const char *name)
{
    const size_t length = strlen(name);
    YPROF_EACH (variable, &self->variables)
        if (strncmp(*variable, name, length) == 0 && (*variable)[length] == '=')
            return variable;
    return NULL;
}

const char *environment_get(const environment *self, const char *name)
{
    char **variable = find_variable(self, name);
    return variable ? *variable + strlen(name) + 1 : NULL;
}

void environment_set(environment *self, const char *name, const char *value)
{
    char *text = yprof_format("%s=%s", name, value);
    char **variable = find_variable(self, name);
    if (variable) {
        free(*variable);
        *variable = text;
    } else {
        add_variable(self, text);
    }
}

void environment_share(environment *self, const char *key, const char *value)
{
    if (!*key)
        return;
    YPROF_EXTEND(&self->settings, key, strlen(key) + 1);
    YPROF_EXTEND(&self->settings, value, strlen(value) + 1);
}

void environment_add_library(environment *self, const char *path)
{
    YPROF_PUSH(&self->libraries, yprof_copy(path));
}

/* The loader splits its list at spaces and colons, and expands dollars. Such a folder gets another
 * name, as a descriptor of the host's. The result is to be freed. */
static char *name_for_loader(environment *self, const char *path, yprof_error *error)
{
    static const char special[] = " :$";
    char *real = realpath(path, NULL);
    if (!real) {
        yprof_fail(error, "cannot preload %s: %s", path, strerror(errno));
        return NULL;
    }
    if (!strpbrk(real, special))
        return real;
    char *file = strrchr(real, '/');
    *file++ = '\0';
    const int folder = strpbrk(file, special) ? -1 : open(real, O_PATH | O_CLOEXEC);
    char *name = NULL;
    if (folder < 0) {
        yprof_fail(error, "cannot preload %s: its name has a space, a colon or a dollar", path);
    } else {
        YPROF_PUSH(&self->folders, folder);
        name = yprof_format("/proc/%d/fd/%d/%s", getpid(), folder, file);
    }
    free(real);
    return name;
}

static void append_to_list(char **list, const char *entry)
{
    char *longer = *list ? yprof_format("%s:%s", *list, entry) : yprof_copy(entry);
    free(*list);
    *list = longer;
}

bool environment_preload(environment *self, yprof_error *error)
{
    char *list = NULL;
    YPROF_EACH (library, &self->libraries) {
        char *name = name_for_loader(self, *library, error);
        if (!name) {
            free(list);
            return false;
        }
        YPROF_PUSH(&self->files, open(name, O_PATH | O_CLOEXEC));
        append_to_list(&list, name);
        free(name);
    }
    if (!list)
        return true;
    environment_share(self, SETTING_PRELOAD, list);
    const char *users = environment_get(self, PRELOAD_VARIABLE);
    if (users && *users)
        append_to_list(&list, users);
    environment_set(self, PRELOAD_VARIABLE, list);
    free(list);
    return true;
}
