#include "session/store_file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/paths.h"
#include "session/recording.h"

bool store_file_choose(store_file *self, session *running, yprof_error *error)
{
    instance *store_plugin = running->plugins.store;
    const char *subject = recording_subject(running);
    if (running->plugins.unread)
        return true;
    if (instance_path(store_plugin) && strcmp(instance_path(store_plugin), "-") == 0)
        return yprof_fail(error, "a store is a file, and cannot go to standard output");
    if (instance_path(store_plugin)) {
        self->path = yprof_copy(instance_path(store_plugin));
        return !same_file(self->path, subject) ||
               yprof_fail(error, "the store would replace %s, which is the input", subject);
    }
    self->chosen = true;
    if (running->plugins.temporary && instance_option(store_plugin, "sync") &&
        !instance_set(store_plugin, "sync", "false", error))
        return instance_blame(store_plugin, error);
    if (!running->plugins.temporary)
        self->path = unique_name(subject, "yprof");
    else if (temporary_folder_open(&self->temporary, error))
        self->path = yprof_format("%s/trace.yprof", self->temporary.path);
    else
        return false;
    return instance_set(store_plugin, "path", self->path, error) ||
           instance_blame(store_plugin, error);
}

enum { NOT_A_FILE = -1 };

static off_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : NOT_A_FILE;
}

bool store_file_create(store_file *self, session *running, yprof_error *error)
{
    instance *store_plugin = running->plugins.store;
    if (!self->path)
        return true;
    if (!INSTANCE_CALL(store_plugin, store_plugin->plugin.store.create, error))
        return false;
    self->state = STORE_EMPTY;
    self->fd = open(self->path, O_PATH | O_CLOEXEC);
    self->first_size = size_of(self->fd);
    return true;
}

void store_file_keep(store_file *self, const session *running, bool failed)
{
    const instance *store_plugin = running->plugins.store;
    self->state = failed ? STORE_FAILED : STORE_KEPT;
    /* A device or a pipe may never end, and cannot have been truncated. */
    if (!failed || !self->path || size_of(self->fd) == NOT_A_FILE)
        return;
    yprof_error error;
    void *snapshot = store_plugin->plugin.store.snapshot(store_plugin->state, error_clear(&error));
    if (snapshot) {
        store_plugin->plugin.store.release(snapshot);
    } else {
        log_message("%s cannot be read: %s", self->path, error.text);
        self->state = STORE_UNREADABLE;
    }
}

static void say_where(const store_file *self, bool quiet)
{
    char link[32];
    char now[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", self->fd);
    /* A store need not be a file, and one that never grew the first may put new ones in its place.
     */
    const bool in_place = self->fd < 0 || same_file(link, self->path) ||
                          (access(self->path, F_OK) == 0 && size_of(self->fd) == self->first_size);
    if (in_place && (self->chosen || !quiet))
        log_message("the trace is in %s", self->path);
    else if (!in_place && readlink(link, now, sizeof now - 1) > 0 && same_file(link, now))
        log_message("%s was moved: the trace is in %s", self->path, now);
    else if (!in_place && self->state == STORE_KEPT)
        log_message("%s was deleted or replaced, and no longer holds the trace", self->path);
}

void store_file_close(store_file *self, bool quiet)
{
    struct stat status;
    if (!self->path)
        return;
    if (self->state == STORE_KEPT || self->state == STORE_FAILED)
        say_where(self, quiet);
    if (self->temporary.path)
        temporary_folder_close(&self->temporary,
                               self->state != STORE_UNUSED && self->state != STORE_EMPTY);
    else if (self->state == STORE_EMPTY && lstat(self->path, &status) == 0 &&
             S_ISREG(status.st_mode))
        unlink(self->path);
    if (self->fd > 0)
        close(self->fd);
    free(self->path);
}
