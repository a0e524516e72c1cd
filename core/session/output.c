#include "session/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/paths.h"
#include "session/interrupts.h"

enum { DEFAULT_WIDTH = 100, MAX_LINKS = 40 };

static int standard_descriptor(const char *path)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

bool output_is_file(const char *path)
{
    struct stat status;
    return standard_descriptor(path) < 0 && strncmp(path, "/dev/fd/", 8) != 0 &&
           strncmp(path, "/proc/", 6) != 0 && (stat(path, &status) != 0 || S_ISREG(status.st_mode));
}

static bool fail_to_write(const char *path, int cause, yprof_error *error)
{
    return yprof_fail(error, "cannot write %s: %s", strcmp(path, "-") ? path : "standard output",
                      strerror(cause));
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static char *follow_links(const char *path)
{
    char *reached = yprof_copy(path);
    for (int links = 0; links < MAX_LINKS; links++) {
        char link[PATH_MAX] = "";
        if (readlink(reached, link, sizeof link - 1) < 0)
            break;
        char *folder = folder_of(reached);
        free(reached);
        reached = link[0] == '/' ? yprof_copy(link) : yprof_format("%s/%s", folder, link);
        free(folder);
    }
    return reached;
}

static int open_partial(output *self)
{
    struct stat before;
    const bool exists = stat(self->path, &before) == 0;
    if (exists ? access(self->path, W_OK) != 0 : errno != ENOENT || !*self->path)
        return -1;
    self->target = follow_links(self->path);
    char *folder = folder_of(self->target);
    self->partial = yprof_format("%s/.yprof-%d-%jx", folder, getpid(), (uintmax_t)clock());
    free(folder);
    interrupts_set_partial_file(self->partial);
    const int fd = open(self->partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd >= 0 && exists)
        fchmod(fd, before.st_mode & ACCESSPERMS);
    return fd;
}

static void forget_files(output *self)
{
    interrupts_set_partial_file(NULL);
    free(self->partial);
    free(self->target);
}

/* A standard stream gets a buffer of its own, since standard error has none. */
static int open_descriptor(output *self)
{
    const int standard = standard_descriptor(self->path);
    if (standard >= 0) {
        fflush(stdout);
        return fcntl(standard, F_DUPFD_CLOEXEC, 0);
    }
    return output_is_file(self->path) ? open_partial(self)
                                      : open(self->path, O_WRONLY | O_APPEND | O_CLOEXEC);
}

bool output_open(output *self, const char *path, yprof_error *error)
{
    *self = (output){.path = path};
    const int fd = open_descriptor(self);
    self->offered.stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (!self->offered.stream) {
        fail_to_write(path, errno == EINVAL ? EBADF : errno, error);
        if (fd >= 0)
            close(fd);
        forget_files(self);
        return false;
    }
    struct winsize size = {0};
    self->offered.terminal = ioctl(fd, TIOCGWINSZ, &size) == 0;
    self->offered.width = size.ws_col ? size.ws_col : DEFAULT_WIDTH;
    return true;
}

/* A stream remembers that a write failed but not why, so one more write asks again. */
static int close_stream(FILE *stream)
{
    int cause = 0;
    if (ferror(stream))
        cause = !interrupted() && write(fileno(stream), "\n", 1) < 0 ? errno : EIO;
    if (fclose(stream) != 0 && !cause)
        cause = errno;
    return cause;
}

bool output_close(output *self, bool whole, yprof_error *error)
{
    int cause = close_stream(self->offered.stream);
    if (self->partial && whole && !cause && rename(self->partial, self->target) != 0)
        cause = errno;
    if (self->partial && (!whole || cause))
        unlink(self->partial);
    forget_files(self);
    if (cause)
        return cause == EPIPE || fail_to_write(self->path, cause, error);
    return whole;
}

bool output_check(const char *path, yprof_error *error)
{
    struct stat status;
    if (standard_descriptor(path) >= 0)
        return true;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return fail_to_write(path, EISDIR, error);
    if (!output_is_file(path))
        return access(path, W_OK) == 0 || fail_to_write(path, errno, error);
    output trial;
    if (!output_open(&trial, path, error))
        return false;
    output_close(&trial, false, error);
    return true;
}
