/* The host locks a marker file in the folder. Whoever else gets that lock, and still finds the
 * marker, removes the folder: a child that waits for it or, if that was killed too, the next host.
 */
#include "session/temporary_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yprof/support/memory.h>

#define MARKER ".temporary"

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static int open_marker(const char *folder, int flags)
{
    char *path = yprof_format("%s/" MARKER, folder);
    const int fd = open(path, flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    free(path);
    return fd;
}

/* A marker is empty until its host has the lock. */
static void remove_if_abandoned(const char *folder, int lock_flags)
{
    struct stat status;
    if (lstat(folder, &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return;
    const int marker = open_marker(folder, 0);
    if (marker < 0)
        return;
    if (TEMP_FAILURE_RETRY(flock(marker, LOCK_EX | lock_flags)) == 0 &&
        fstat(marker, &status) == 0 && status.st_size > 0 && status.st_nlink > 0)
        remove_tree(folder);
    close(marker);
}

static void remove_abandoned(const char *parent)
{
    DIR *entries = opendir(parent);
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (fnmatch("yprof-??????", entry->d_name, 0) != 0)
            continue;
        char *folder = yprof_format("%s/%s", parent, entry->d_name);
        remove_if_abandoned(folder, LOCK_NB);
        free(folder);
    }
    closedir(entries);
}

/* Whoever signals the host by its name or its group must not hit this process too. */
_Noreturn static void run_cleaner(const char *folder)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "store-cleaner");
    closefrom(0);
    remove_if_abandoned(folder, 0);
    _exit(0);
}

bool temporary_folder_open(temporary_folder *self, yprof_error *error)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    remove_abandoned(parent);
    char *folder = yprof_format("%s/yprof-XXXXXX", parent);
    const bool made = mkdtemp(folder);
    const int marker = made ? open_marker(folder, O_CREAT | O_EXCL) : -1;
    if (marker < 0 || flock(marker, LOCK_EX) != 0 || ftruncate(marker, 1) != 0) {
        yprof_fail(error, "cannot make a temporary store in %s: %m", folder);
        if (marker >= 0)
            close(marker);
        if (made)
            remove_tree(folder);
        free(folder);
        return false;
    }
    *self = (temporary_folder){folder, marker, fork()};
    if (self->cleaner == 0)
        run_cleaner(folder);
    return true;
}

void temporary_folder_close(temporary_folder *self, bool keep)
{
    if (keep) {
        char *marker = yprof_format("%s/" MARKER, self->path);
        unlink(marker);
        free(marker);
        rmdir(self->path); /* if the store is no longer in it */
    } else {
        remove_tree(self->path);
    }
    flock(self->marker, LOCK_UN);
    close(self->marker);
    if (self->cleaner > 0)
        TEMP_FAILURE_RETRY(waitpid(self->cleaner, NULL, 0));
    free(self->path);
    *self = (temporary_folder){0};
}
