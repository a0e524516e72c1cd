#include "view.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "guard.h"
#include "keys.h"

enum {
    /* A damaged page can point two 16-bit offsets past its start. With this much mapped after the
     * file, such a read faults and does not reach other memory. */
    MAP_SLACK = 256 << 10,
    FINDS_BETWEEN_EVICTIONS = 32,
};

static uint64_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static bool check(const view *self, int code, yprof_error *error)
{
    if (code == 0)
        return true;
    if (code == ENOMEM)
        return yprof_fail(error, "map its %" PRIu64 " bytes: %s", self->file_size, strerror(code));
    if (code > 0 && code != EINVAL)
        return yprof_fail(error, "open it: %s", strerror(code));
    if (size_of(self->fd) < self->file_size)
        return yprof_fail(error, "the store was truncated while it was read");
    if (code == MDB_INCOMPATIBLE)
        return yprof_fail(error, "it is damaged, or not a yprof store");
    return yprof_fail(error, "the store is damaged: its index is broken");
}

bool view_open(view *self, int store, yprof_error *error)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", store);
    *self = (view){.fd = store, .file_size = size_of(store)};
    /* The writer keeps the lock file on this reader's behalf: see pins.h. */
    const unsigned flags = MDB_RDONLY | MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOTLS | MDB_NORDAHEAD;
    if (!check(self, guard_create_environment(&self->environment), error) ||
        !check(self, mdb_env_set_mapsize(self->environment, self->file_size + MAP_SLACK), error) ||
        !check(self, mdb_env_open(self->environment, path, flags, 0), error))
        return false;
    mdb_env_get_fd(self->environment, &self->fd);
    fcntl(self->fd, F_SETFD, FD_CLOEXEC);
    return true;
}

static void end_transaction(view *self)
{
    mdb_cursor_close(self->cursor);
    mdb_txn_abort(self->transaction);
    self->cursor = NULL;
    self->transaction = NULL;
}

void view_close(view *self)
{
    end_transaction(self);
    mdb_env_close(self->environment);
}

static int begin_transaction(void *context)
{
    view *self = context;
    int code = 0;
    while ((code = mdb_txn_begin(self->environment, NULL, MDB_RDONLY, &self->transaction)) ==
           MDB_MAP_RESIZED) {
        self->map_start = 0;
        self->file_size = size_of(self->fd);
        if ((code = mdb_env_set_mapsize(self->environment, self->file_size + MAP_SLACK)))
            return code;
    }
    MDB_dbi database = 0;
    unsigned flags = 0;
    if (code || (code = mdb_dbi_open(self->transaction, NULL, 0, &database)) ||
        (code = mdb_dbi_flags(self->transaction, database, &flags)))
        return code;
    self->commit = mdb_txn_id(self->transaction);
    self->file_size = YPROF_MAX(self->file_size, size_of(self->fd));
    return flags ? MDB_INCOMPATIBLE : mdb_cursor_open(self->transaction, database, &self->cursor);
}

bool view_begin(view *self, yprof_error *error)
{
    end_transaction(self);
    return check(self, guard_call(begin_transaction, self), error);
}

typedef struct search {
    view *view;
    view_seek seek;
    yprof_key key; /* what is wanted, then what is found */
    MDB_val value;
} search;

static int run_search(void *context)
{
    search *self = context;
    MDB_cursor *cursor = self->view->cursor;
    yprof_key sorted = swap_key(self->key);
    MDB_val key = {sizeof sorted, &sorted};
    /* A crash may have left it anywhere. */
    mdb_cursor_renew(self->view->transaction, cursor);
    int code = mdb_cursor_get(cursor, &key, &self->value, MDB_SET_RANGE);
    if (self->seek == SEEK_BEFORE_KEY && (code == 0 || code == MDB_NOTFOUND))
        code = mdb_cursor_get(cursor, &key, &self->value, code ? MDB_LAST : MDB_PREV);
    if (code)
        return code;
    if (key.mv_size != sizeof sorted)
        return MDB_INCOMPATIBLE;
    memmove(&sorted, key.mv_data, sizeof sorted);
    const int order = compare_keys(swap_key(sorted), self->key);
    self->key = swap_key(sorted);
    if ((order < 0) != (self->seek == SEEK_BEFORE_KEY))
        return MDB_CORRUPTED;
    return self->seek == SEEK_KEY && order != 0 ? MDB_NOTFOUND : 0;
}

/* LMDB does not tell where it has mapped the file. */
static bool find_map(view *self, uintptr_t inside, yprof_error *error)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return yprof_fail(error, "open /proc/self/maps: %m");
    char *line = NULL;
    size_t capacity = 0;
    while (!self->map_start && getline(&line, &capacity, maps) > 0) {
        char *rest = NULL;
        const uintptr_t start = strtoull(line, &rest, 16);
        self->map_end = strtoull(rest + 1, &rest, 16);
        if (start <= inside && inside < self->map_end && strncmp(rest, " r--s", 5) == 0)
            self->map_start = start;
    }
    const bool failed = !self->map_start && !feof(maps);
    if (failed)
        yprof_fail(error, "read /proc/self/maps: %m");
    free(line);
    fclose(maps);
    return !failed && check(self, self->map_start ? 0 : MDB_CORRUPTED, error);
}

bool view_find(view *self, view_seek seek, yprof_key key, chunk_extent *extent, yprof_error *error)
{
    /* Each fault maps the neighbouring pages too, which over a scan would be all of them. */
    if (self->map_start && ++self->finds % FINDS_BETWEEN_EVICTIONS == 0)
        madvise((void *)self->map_start, self->map_end - self->map_start, MADV_DONTNEED);

    search wanted = {self, seek, key};
    const int code = guard_call(run_search, &wanted);
    *extent = (chunk_extent){0};
    if (code == MDB_NOTFOUND)
        return true;
    const uintptr_t address = (uintptr_t)wanted.value.mv_data;
    if (!check(self, code, error) || (!self->map_start && !find_map(self, address, error)))
        return false;
    *extent = (chunk_extent){true, wanted.key, address - self->map_start, wanted.value.mv_size};
    const bool inside =
        extent->offset <= self->file_size && extent->size <= self->file_size - extent->offset;
    return check(self, inside ? 0 : MDB_CORRUPTED, error);
}

bool view_read(const view *self, const chunk_extent *extent, chunk_bytes *bytes, yprof_error *error)
{
    YPROF_RESERVE(bytes, extent->size);
    bytes->count = extent->size;
    const ssize_t got = pread(self->fd, bytes->items, bytes->count, (off_t)extent->offset);
    if (got < 0)
        return yprof_fail(error, "read it: %m");
    return check(self, (size_t)got == bytes->count ? 0 : MDB_CORRUPTED, error);
}
