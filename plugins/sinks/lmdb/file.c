#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <yprof/support/memory.h>

#include "pins.h"

enum {
    DISK_RESERVE = 64 << 20, /* left for others, or a sixteenth of a small disk */
    LOCK_FILE_SIZE = 8192,
    MAX_RESCUED_STEM = 200,
};

static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

/* A host that has just died leaves its lock with a child that has yet to run its program. */
static bool is_being_written(int file)
{
    enum { TRIES = 30, MICROSECONDS = 10000 };
    for (int i = 0; i < TRIES && pins_writer(file) != WRITER_NONE; i++)
        usleep(MICROSECONDS);
    return pins_writer(file) != WRITER_NONE;
}

/* The file is not written over, so whoever still reads it is not disturbed. */
static bool remove_old(const char *path, yprof_error *error)
{
    const int old = open(path, O_RDONLY | O_CLOEXEC);
    if (old < 0 && (errno == EMFILE || errno == ENFILE))
        return yprof_fail(error, "open %s: %m", path);
    const bool busy = old >= 0 && is_being_written(old);
    if (old >= 0)
        close(old);
    if (busy)
        return yprof_fail(error, "another yprof is still writing %s", path);
    return unlink(path) == 0 || errno == ENOENT || yprof_fail(error, "replace %s: %m", path);
}

bool file_claim(const char *path, bool overwrite, yprof_error *error)
{
    struct stat existing;
    if (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode))
        return yprof_fail(error, "%s is a folder or a special file", path);
    if (overwrite && lstat(path, &existing) == 0 && !remove_old(path, error))
        return false;
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 && errno == EEXIST && !overwrite)
        return yprof_fail(error, "%s exists; replace it with --force or overwrite = true", path);
    if (fd < 0)
        return yprof_fail(error, "create %s: %m", path);
    close(fd);
    return true;
}

/* LMDB would follow a link at the lock file's name, and write to a map of blocks that a full disk
 * does not have. */
static int open_with_lock_file(MDB_env *environment, const char *path, unsigned flags)
{
    char *lock_path = yprof_format("%s-lock", path);
    const int lock = open(lock_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    int code = lock < 0 ? errno : posix_fallocate(lock, 0, LOCK_FILE_SIZE);
    if (lock >= 0) {
        close(lock);
        code = code ? code : mdb_env_open(environment, path, flags | MDB_NOSUBDIR, 0600);
        unlink(lock_path);
    }
    free(lock_path);
    return code;
}

char *file_open_beside(const char *path, MDB_env *environment, unsigned flags, yprof_error *error)
{
    char *temporary = yprof_format("%.*s.yprof-XXXXXX", folder_length(path), path);
    const int fd = mkostemp(temporary, O_CLOEXEC);
    int code = fd < 0 ? errno : 0;
    if (fd >= 0) {
        close(fd);
        if ((code = open_with_lock_file(environment, temporary, flags)) == 0)
            return temporary;
        unlink(temporary);
    }
    yprof_fail(error, "create %s: %s", path, mdb_strerror(code));
    free(temporary);
    return NULL;
}

uint64_t file_disk_room(int fd)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0)
        return INT64_MAX;
    const uint64_t available = disk.f_bavail * disk.f_frsize;
    const uint64_t reserve = YPROF_MIN(DISK_RESERVE, disk.f_blocks * disk.f_frsize / 16);
    return available - YPROF_MIN(available, reserve);
}

/* Returns 0 or an errno. */
static int copy_file(int from, int to, uint64_t size)
{
    if (file_disk_room(to) < size)
        return ENOSPC;
    for (off_t at = 0; (uint64_t)at < size;) {
        const ssize_t sent = sendfile(to, from, &at, size - (uint64_t)at);
        if (sent == 0 || (sent < 0 && errno != EINTR))
            return sent ? errno : EIO;
    }
    return fdatasync(to) == 0 ? 0 : errno;
}

bool file_rescue(int fd, const char *path, uint64_t size, yprof_error *error)
{
    static const char suffix[] = ".yprof";
    const char *event = access(path, F_OK) == 0 ? "replaced" : "deleted";
    const int folder = folder_length(path);
    const char *dot = strrchr(path + folder, '.');
    const int stem = dot ? (int)(dot - path) - folder : (int)strlen(path + folder);
    char *beside = yprof_format("%.*s.rescued-XXXXXX%s", folder + YPROF_MIN(stem, MAX_RESCUED_STEM),
                                path, suffix);

    /* If the folder has gone too, the copy goes to the working directory. */
    char *here = yprof_copy(beside + folder);
    char *name = beside;
    int copy = mkostemps(name, sizeof suffix - 1, O_CLOEXEC);
    if (copy < 0)
        copy = mkostemps(name = here, sizeof suffix - 1, O_CLOEXEC);
    const int failure = copy < 0 ? errno : copy_file(fd, copy, size);
    if (failure)
        yprof_fail(error, "%s was %s while it was written, and no copy can be saved: %s", path,
                   event, strerror(failure));
    else
        yprof_fail(error, "%s was %s while it was written; all up to then is saved as %s", path,
                   event, name);
    if (copy >= 0 && failure)
        unlink(name);
    if (copy >= 0)
        close(copy);
    free(beside);
    free(here);
    return false;
}
