#include "symbols/perf_map_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <yprof/support/memory.h>

#include "base/log.h"

enum {
    MAX_LINE = 4096,
    CHUNK_BYTES = 1 << 16,
    /* The program's rings wait meanwhile. */
    MAX_BYTES_AT_ONCE = 8 << 20,
    MAX_UNREAD_BYTES = 1 << 30,
    NANOSECONDS = 1000000000,
};

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

/* Files are stamped by this clock. */
uint64_t perf_map_now(void)
{
    return read_clock(CLOCK_REALTIME_COARSE);
}

/* ---- The process ---- */

static int open_in_proc(const perf_map_file *self, const char *name, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%" PRId64 "/%s", self->pid, name);
    return open(path, flags | O_CLOEXEC);
}

static void read_in_proc(const perf_map_file *self, const char *name, char *text, size_t size)
{
    const int file = open_in_proc(self, name, O_RDONLY);
    const ssize_t length = file < 0 ? 0 : read(file, text, size - 1);
    text[length > 0 ? length : 0] = '\0';
    if (file >= 0)
        close(file);
}

/* Its real and effective user, and its innermost pid. Nothing changes once it is gone. */
static void read_identity(perf_map_file *self)
{
    char status[16384];
    read_in_proc(self, "status", status, sizeof status);
    char *users = strstr(status, "\nUid:");
    char *pids = strstr(status, "\nNSpid:");
    if (!users || !pids)
        return;
    self->owners[0] = (uid_t)strtoul(users + strlen("\nUid:"), &users, 10);
    self->owners[1] = (uid_t)strtoul(users, NULL, 10);
    *strchrnul(pids + 1, '\n') = '\0';
    snprintf(self->name, sizeof self->name, "perf-%.10s.map", (strrchr(pids, '\t') ?: pids) + 1);
}

static uint64_t start_time(const perf_map_file *self)
{
    enum { FIELDS_AFTER_NAME = 20 };
    char text[1024];
    read_in_proc(self, "stat", text, sizeof text);
    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < FIELDS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    const uint64_t tick = NANOSECONDS / (uint64_t)sysconf(_SC_CLK_TCK);
    const uint64_t boot = perf_map_now() - read_clock(CLOCK_BOOTTIME);
    return field ? boot + strtoull(field, NULL, 10) * tick - tick : perf_map_now();
}

void perf_map_file_open(perf_map_file *self, int64_t pid, uint64_t since)
{
    *self = (perf_map_file){.pid = pid, .file = -1};
    self->since = since ?: start_time(self);
    read_identity(self);
    /* The descriptor outlasts the process and its mounts. */
    self->folder = *self->name ? open_in_proc(self, "root/tmp", O_PATH | O_DIRECTORY) : -1;
}

static void close_descriptor(int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
}

void perf_map_file_close(perf_map_file *self)
{
    close_descriptor(&self->folder);
    close_descriptor(&self->file);
    self->is_behind = false;
}

/* ---- The file ---- */

static bool is_owner(const perf_map_file *self, uid_t user)
{
    return user == self->owners[0] || user == self->owners[1];
}

/* Anyone can write to /tmp. */
static bool is_trusted(perf_map_file *self, const struct stat *status)
{
    if (!is_owner(self, status->st_uid))
        read_identity(self);
    return S_ISREG(status->st_mode) && status->st_nlink == 1 && is_owner(self, status->st_uid);
}

static bool has_changed(file_stamp *known, const struct stat *status)
{
    const file_stamp before = *known;
    *known = file_stamp_of(status);
    return memcmp(&before, known, sizeof before) != 0;
}

static bool read_tail(const perf_map_file *self, char tail[MAP_TAIL_BYTES])
{
    const size_t size = YPROF_MIN(self->offset, MAP_TAIL_BYTES);
    memset(tail, 0, MAP_TAIL_BYTES);
    return pread(self->file, tail, size, (off_t)(self->offset - size)) == (ssize_t)size;
}

static void rewind_file(perf_map_file *self)
{
    self->offset = 0;
    self->in_long_line = false;
    memset(self->tail, 0, sizeof self->tail);
}

static void follow_path(perf_map_file *self)
{
    struct stat status;
    if (fstatat(self->folder, self->name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !has_changed(&self->seen, &status) ||
        (self->file >= 0 && status.st_ino == self->read.inode) || !is_trusted(self, &status))
        return;
    int file = openat(self->folder, self->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) != 0 || !is_trusted(self, &status)) {
        close_descriptor(&file);
        return;
    }
    close_descriptor(&self->file);
    self->file = file;
    self->read = (file_stamp){0};
    rewind_file(self);
    /* An earlier process had this pid. Some runtimes append to what it left. */
    if (file_stamp_of(&status).modified < self->since) {
        self->read = file_stamp_of(&status);
        self->offset = self->read.size;
        read_tail(self, self->tail);
    }
}

static void take_line(char *line, size_t length, map_line_fn *take, void *context)
{
    length -= length && line[length - 1] == '\r';
    length = YPROF_MIN(length, MAX_LINE);
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = ' ';
    line[length] = '\0';
    take(context, line);
}

/* Returns how many bytes it used: 0 if they are only the start of a line. */
static size_t read_chunk(perf_map_file *self, char *chunk, map_line_fn *take, void *context)
{
    const ssize_t size = pread(self->file, chunk, CHUNK_BYTES, (off_t)self->offset);
    size_t used = 0;
    while ((ssize_t)used < size) {
        char *line = chunk + used;
        const char *end = memchr(line, '\n', (size_t)size - used);
        if (!end && (used || size < CHUNK_BYTES))
            break;
        const size_t length = end ? (size_t)(end - line) : CHUNK_BYTES;
        if (!self->in_long_line)
            take_line(line, length, take, context);
        self->in_long_line = !end;
        used += length + (end != NULL);
    }
    self->offset += used;
    return used;
}

static bool was_rewritten(const perf_map_file *self)
{
    char tail[MAP_TAIL_BYTES];
    return self->is_dump || !read_tail(self, tail) || memcmp(tail, self->tail, sizeof tail) != 0;
}

void perf_map_file_read(perf_map_file *self, map_line_fn *take, void *context)
{
    if (self->folder < 0)
        return;
    follow_path(self);
    struct stat status;
    if (self->file < 0 || fstat(self->file, &status) != 0)
        return;
    const bool changed = has_changed(&self->read, &status);
    if (!changed && !self->is_behind)
        return;
    if (changed && was_rewritten(self))
        rewind_file(self);
    if (self->read.size > self->offset + MAX_UNREAD_BYTES) {
        log_message("/tmp/%s is over 1 GiB, and is not read", self->name);
        perf_map_file_close(self);
        return;
    }
    char *chunk = YPROF_NEW(char, CHUNK_BYTES);
    const uint64_t limit = self->offset + MAX_BYTES_AT_ONCE;
    while (self->offset < limit && read_chunk(self, chunk, take, context)) {
    }
    free(chunk);
    self->is_behind = self->offset >= limit;
    read_tail(self, self->tail);
}
