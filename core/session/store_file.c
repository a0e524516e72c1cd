#include "session/store_file.h"

#include <errno.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/paths.h"
#include "session/recording.h"

static bool choose_temporary(store_file *self, yprof_error *error)
{
    const char *parent = getenv("TMPDIR");
    char *folder = yprof_format("%s/yprof-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(folder)) {
        yprof_fail(error, "cannot make a temporary store in %s: %s", folder, strerror(errno));
        free(folder);
        return false;
    }
    self->temporary_folder = folder;
    self->path = yprof_format("%s/trace.yprof", folder);
    return true;
}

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
    else if (!choose_temporary(self, error))
        return false;
    return instance_set(store_plugin, "path", self->path, error) ||
           instance_blame(store_plugin, error);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void store_file_close(store_file *self, bool quiet)
{
    struct stat status;
    if (!self->path)
        return;
    if (self->state == STORE_KEPT && (self->chosen || !quiet))
        log_message("the trace is in %s", self->path);
    if (self->state != STORE_KEPT && self->temporary_folder)
        nftw(self->temporary_folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    else if (self->state == STORE_EMPTY && lstat(self->path, &status) == 0 &&
             S_ISREG(status.st_mode))
        unlink(self->path);
    free(self->temporary_folder);
    free(self->path);
}
