/* The store: chunks in one LMDB file. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <yprof/support/memory.h>

#include "chunk_index.h"
#include "snapshot.h"

enum {
    MAX_COMMIT = 512 << 20,  /* the map is enlarged between commits */
    DISK_RESERVE = 64 << 20, /* left for others, or a sixteenth of a small disk */
    MIN_SIZE_LIMIT = 1000000,
    ENTRY_OVERHEAD = 64,
};

typedef struct lmdb_store {
    const char *path;
    bool overwrite;
    bool sync;
    int64_t max_size;

    int fd; /* of a store that was created; it holds the writer's lock */
    MDB_env *environment;
    MDB_txn *transaction;
    MDB_dbi database;
    pthread_mutex_t committing;
    uint64_t page_size;
    uint64_t committed, pending; /* bytes */
} lmdb_store;

static bool check(lmdb_store *self, int code, yprof_error *error)
{
    if (code == 0)
        return true;
    mdb_txn_abort(self->transaction);
    self->transaction = NULL;
    return yprof_fail(error, "write %s: %s", self->path, mdb_strerror(code));
}

static bool lmdb_open(void *state, const yprof_host *host, yprof_error *error)
{
    (void)host;
    lmdb_store *self = state;
    self->fd = -1;
    pthread_mutex_init(&self->committing, NULL);
    if (self->max_size != YPROF_NIL && self->max_size < MIN_SIZE_LIMIT)
        return yprof_fail(error, "max_size must be at least 1MB");
    return true;
}

static void lmdb_close(void *state)
{
    lmdb_store *self = state;
    mdb_txn_abort(self->transaction);
    mdb_env_close(self->environment);
    if (self->fd > 0)
        close(self->fd);
}

/* The file is not written over, so whoever still reads it is not disturbed. */
static bool remove_old(const char *path, yprof_error *error)
{
    const int old = open(path, O_RDONLY | O_CLOEXEC);
    const bool busy = old >= 0 && is_growing(old);
    if (old >= 0)
        close(old);
    if (busy)
        return yprof_fail(error, "another yprof is still writing %s", path);
    unlink(path);
    return true;
}

static bool create_file(lmdb_store *self, yprof_error *error)
{
    struct stat existing;
    if (stat(self->path, &existing) == 0 && !S_ISREG(existing.st_mode))
        return yprof_fail(error, "%s is a folder or a special file", self->path);
    if (self->overwrite && !remove_old(self->path, error))
        return false;
    self->fd = open(self->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (self->fd < 0 && errno == EEXIST && !self->overwrite)
        return yprof_fail(error, "%s exists; replace it with --force or overwrite = true",
                          self->path);
    if (self->fd < 0)
        return yprof_fail(error, "create %s: %m", self->path);
    flock(self->fd, LOCK_EX);
    return true;
}

static bool lmdb_create(void *state, yprof_error *error)
{
    lmdb_store *self = state;
    if (!create_file(self, error))
        return false;
    /* Data is synced before the page that points to it: a power cut costs one commit at most. */
    const unsigned flags = ENVIRONMENT_FLAGS | (self->sync ? MDB_NOMETASYNC : MDB_NOSYNC);
    MDB_stat layout;
    int own_fd = -1;
    if (!check(self, mdb_env_create(&self->environment), error) ||
        !check(self, mdb_env_open(self->environment, self->path, flags, 0600), error) ||
        !check(self, mdb_env_stat(self->environment, &layout), error) ||
        !check(self, mdb_env_get_fd(self->environment, &own_fd), error)) {
        unlink(self->path);
        return false;
    }
    fcntl(own_fd, F_SETFD, FD_CLOEXEC);
    self->page_size = layout.ms_psize;
    return true;
}

static int begin(lmdb_store *self)
{
    if (self->transaction)
        return 0;
    self->pending = 0;
    struct rlimit address_space;
    getrlimit(RLIMIT_AS, &address_space);
    const uint64_t spare = YPROF_MIN(MAX_COMMIT, address_space.rlim_cur / 4);
    int code = mdb_env_set_mapsize(self->environment, self->committed + spare);
    code = code ? code : mdb_txn_begin(self->environment, NULL, 0, &self->transaction);
    return code ? code : mdb_dbi_open(self->transaction, NULL, 0, &self->database);
}

static bool lmdb_put(void *state, const yprof_chunk *chunk, yprof_error *error)
{
    lmdb_store *self = state;
    yprof_key sorted = swap_key(chunk->key);
    MDB_val key = {sizeof sorted, &sorted};
    MDB_val value = {chunk->size, (void *)chunk->data};
    if (!check(self, begin(self), error))
        return false;
    /* Small values share pages that may be half empty; large ones end in a part of a page. */
    const uint64_t size = chunk->size + ENTRY_OVERHEAD;
    self->pending += size + YPROF_MIN(size, self->page_size);
    if (self->max_size != YPROF_NIL && self->committed + self->pending > (uint64_t)self->max_size)
        return check(self, EFBIG, error);
    return check(self, mdb_put(self->transaction, self->database, &key, &value, 0), error);
}

static bool lmdb_commit(void *state, yprof_error *error)
{
    lmdb_store *self = state;
    if (!self->transaction)
        return true;
    pthread_mutex_lock(&self->committing);
    int code = mdb_txn_commit(self->transaction);
    self->transaction = NULL;
    MDB_envinfo info;
    mdb_env_info(self->environment, &info);
    self->committed = (info.me_last_pgno + 1) * self->page_size;
    self->pending = 0;
    /* LMDB does not write last pages that are free, which would look like truncation. */
    if (code == 0 && ftruncate(self->fd, (off_t)self->committed) != 0)
        code = errno;
    pthread_mutex_unlock(&self->committing);
    return check(self, code, error);
}

static uint64_t lmdb_space(void *state)
{
    const lmdb_store *self = state;
    uint64_t limit = self->max_size == YPROF_NIL ? UINT64_MAX : (uint64_t)self->max_size;
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0)
        limit = YPROF_MIN(limit, file_size.rlim_cur);
    struct statvfs disk;
    if (fstatvfs(self->fd, &disk) == 0 && disk.f_blocks > 0) {
        const uint64_t available = disk.f_bavail * disk.f_frsize;
        const uint64_t reserve = YPROF_MIN(DISK_RESERVE, disk.f_blocks * disk.f_frsize / 16);
        limit = YPROF_MIN(limit, self->committed + available - YPROF_MIN(available, reserve));
    }
    return limit - YPROF_MIN(limit, self->committed + self->pending);
}

static void *lmdb_snapshot(void *state, yprof_error *error)
{
    lmdb_store *self = state;
    const bool own = self->environment;
    const int fd = own ? fcntl(self->fd, F_DUPFD_CLOEXEC, 0)
                       : open(self->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        yprof_fail(error, "%m");
        return NULL;
    }
    pthread_mutex_lock(&self->committing);
    void *snapshot = snapshot_open(fd, own, error);
    pthread_mutex_unlock(&self->committing);
    return snapshot;
}

static const yprof_option options[] = {
    {"path", YPROF_OPT_TEXT, NULL, offsetof(lmdb_store, path),
     "the store's file; by default a new name in the working directory"},
    {"overwrite", YPROF_OPT_BOOL, "false", offsetof(lmdb_store, overwrite),
     "replace an existing file"},
    {"max_size", YPROF_OPT_BYTES, NULL, offsetof(lmdb_store, max_size),
     "stop recording before the file outgrows this; by default, before the disk fills"},
    {"sync", YPROF_OPT_BOOL, "true", offsetof(lmdb_store, sync),
     "flush each commit to the disk, so that the store survives a power cut"},
    {0},
};

YPROF_EXPORT const yprof_plugin yprof_entry = {
    .abi = YPROF_ABI,
    .size = sizeof(yprof_plugin),
    .name = "lmdb",
    .summary = "Stores the trace in one file",
    .state_size = sizeof(lmdb_store),
    .options = options,
    .open = lmdb_open,
    .close = lmdb_close,
    .store = &(const yprof_store){.size = sizeof(yprof_store),
                                  .create = lmdb_create,
                                  .put = lmdb_put,
                                  .commit = lmdb_commit,
                                  .room = lmdb_space,
                                  .snapshot = lmdb_snapshot,
                                  .get = snapshot_get,
                                  .list = snapshot_list,
                                  .release = snapshot_release},
};
