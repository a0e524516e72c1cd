#include "writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "file.h"
#include "guard.h"
#include "header.h"
#include "keys.h"
#include "pins.h"

enum {
    MAX_COMMIT = 512 << 20, /* the map is enlarged between commits */
    /* What readers may always cost, unless space is short. */
    READERS_ALLOWANCE = 256 << 20,
    /* A call copies a leaf and may split it, or copy its neighbour; a large chunk ends in a part of
     * a page. */
    PAGES_A_CALL = 3,
    PAGES_A_COMMIT = 8,
    SMALL_COMMIT = 128 << 10,
    SMALL_COMMITS_BEFORE_EVICTION = 4,
};

struct writer {
    const writer_options *options;
    MDB_env *environment;
    int fd; /* LMDB's */
    MDB_txn *transaction;
    MDB_dbi database;
    pins pins;
    header committed;
    uint64_t map_size;
    uint64_t pending;       /* the most bytes that the transaction's calls add to the file */
    uint64_t small_commits; /* in a row */
    bool crashed;
    atomic_bool lost_file;

    /* The arguments of the current call. */
    yprof_key key;
    MDB_val value;
};

writer *writer_create(const writer_options *options, yprof_error *error)
{
    const char *path = options->path;
    if (!file_claim(path, options->overwrite, error))
        return NULL;
    writer *self = YPROF_NEW(writer, 1);
    self->options = options;
    /* Data is synced before the page that points to it: a power cut costs one commit at most.
     * Reading ahead would cache the file in large pieces, each of which is written as a whole. */
    const unsigned flags =
        MDB_NOTLS | MDB_NORDAHEAD | (options->sync ? MDB_NOMETASYNC : MDB_NOSYNC);
    int code = guard_create_environment(&self->environment);
    char *temporary = code ? NULL : file_open_beside(path, self->environment, flags, error);
    if (temporary) {
        mdb_env_get_fd(self->environment, &self->fd);
        fcntl(self->fd, F_SETFD, FD_CLOEXEC);
        code = pins_open(&self->pins, self->fd);
    }
    bool ok = temporary && !code && header_read(&self->committed, self->fd, error);
    if (ok && rename(temporary, path) != 0)
        code = errno;
    if (code)
        ok = yprof_fail(error, "create %s: %s", path, mdb_strerror(code));
    if (!ok) {
        if (temporary)
            unlink(temporary);
        unlink(path);
        writer_close(self);
        self = NULL;
    }
    free(temporary);
    return self;
}

/* After a crash it has a transaction that cannot be ended, and a mutex that is still locked. */
static MDB_env *volatile abandoned;

void writer_close(writer *self)
{
    if (!self)
        return;
    mdb_txn_abort(self->transaction);
    pins_close(&self->pins);
    if (self->crashed)
        abandoned = self->environment;
    else
        mdb_env_close(self->environment);
    free(self);
}

int writer_fd(const writer *self)
{
    return self->fd;
}

bool writer_lost_file(const writer *self)
{
    return self->lost_file;
}

/* ---- Space ---- */

static uint64_t soft_limit(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

static uint64_t max_size(const writer *self)
{
    return self->options->max_size == YPROF_NIL ? UINT64_MAX : (uint64_t)self->options->max_size;
}

static uint64_t pages_of(const tree_header *tree)
{
    return tree->branch_pages + tree->leaf_pages + tree->overflow_pages;
}

uint64_t writer_room(const writer *self)
{
    const uint64_t size = header_committed_size(&self->committed);
    const uint64_t limit = YPROF_MIN(max_size(self), soft_limit(RLIMIT_FSIZE));
    const uint64_t left = YPROF_MIN(limit - YPROF_MIN(limit, size), file_disk_room(self->fd));

    /* Besides what its calls cost, a commit may copy and split every branch page, and list the free
     * pages anew, at 8 bytes each, on pages that may be half empty. */
    const meta_page *meta = header_latest(&self->committed);
    const uint64_t page = header_page_size(&self->committed);
    const uint64_t pages = PAGES_A_COMMIT + 2 * meta->chunks.branch_pages + pages_of(&meta->free);
    const uint64_t taken = pages * page + size / page * 16 + self->pending;
    /* The host's cost of a call has a page to spare, for new branch pages, if pages are small. */
    return (left - YPROF_MIN(left, taken)) /
           YPROF_MAX(1, (PAGES_A_CALL + 1) * page / YPROF_STORE_CALL_COST);
}

/* ---- Transactions ---- */

/* Fails if someone else has changed the file, which then must not be written to. */
static bool check_unchanged(writer *self, yprof_error *error)
{
    header now;
    const bool readable = header_read(&now, self->fd, error);
    const bool truncated = now.file_size < header_committed_size(&self->committed);
    if (readable && !truncated && memcmp(now.pages, self->committed.pages, sizeof now.pages) == 0)
        return true;
    if (now.unreadable)
        return yprof_blame(error, "%s", self->options->path);
    self->lost_file = true;
    return yprof_fail(error, "%s was %s while it was written, and its trace is lost",
                      self->options->path, truncated ? "truncated" : "overwritten");
}

static bool drop_transaction(writer *self)
{
    mdb_txn_abort(self->transaction);
    self->transaction = NULL;
    self->pending = 0;
    return false;
}

static bool run(writer *self, int (*call)(void *), yprof_error *error)
{
    const int code = self->crashed ? GUARD_CRASHED : guard_call(call, self);
    if (code == 0)
        return true;
    if (code == GUARD_CRASHED) {
        self->crashed = true;
        self->transaction = NULL;
    }
    drop_transaction(self);
    if (!check_unchanged(self, error))
        return false;
    const char *cause = mdb_strerror(code);
    if (code == GUARD_CRASHED)
        cause = "it was damaged, or cannot be read back";
    else if (code == MDB_MAP_FULL && self->map_size == max_size(self))
        cause = "it would outgrow max_size";
    else if (code == MDB_MAP_FULL)
        cause = strerror(ENOMEM);
    return yprof_fail(error, "write %s: %s", self->options->path, cause);
}

/* The kernel caches what was written at once in large pieces, and a write to one page dirties its
 * whole piece. So when a recording turns quiet, the file leaves the cache. Mapped pages would stay.
 */
static void evict_when_quiet(const writer *self)
{
    if (self->options->sync && self->small_commits == SMALL_COMMITS_BEFORE_EVICTION)
        posix_fadvise(self->fd, 0, 0, POSIX_FADV_DONTNEED);
}

static int begin_transaction(void *context)
{
    writer *self = context;
    const meta_page *meta = header_latest(&self->committed);
    const uint64_t size = header_committed_size(&self->committed);
    const uint64_t used = pages_of(&meta->chunks) * header_page_size(&self->committed);
    const uint64_t capacity = size + writer_room(self);
    const uint64_t allowance = YPROF_MIN(YPROF_MAX(READERS_ALLOWANCE, used), capacity / 4);

    /* lmdb.h asks that no transaction be open, since it would point into the old map. The pins only
     * hold their slots in the lock file, and never read from the map. */
    const uint64_t spare = YPROF_MIN(MAX_COMMIT, soft_limit(RLIMIT_AS) / 8);
    self->map_size = YPROF_MIN(size + spare, max_size(self));
    int code = mdb_env_set_mapsize(self->environment, self->map_size);
    evict_when_quiet(self);
    code = code ? code : pins_update(&self->pins, self->environment, size - used, allowance);
    code = code ? code : mdb_txn_begin(self->environment, NULL, 0, &self->transaction);
    return code ? code : mdb_dbi_open(self->transaction, NULL, 0, &self->database);
}

static bool change(writer *self, int (*call)(void *), yprof_key key, MDB_val value,
                   yprof_error *error)
{
    if (!self->transaction &&
        (!check_unchanged(self, error) || !run(self, begin_transaction, error)))
        return false;
    self->key = swap_key(key);
    self->value = value;
    self->pending += value.mv_size + PAGES_A_CALL * header_page_size(&self->committed);
    return run(self, call, error);
}

static int put_chunk(void *context)
{
    writer *self = context;
    MDB_val key = {sizeof self->key, &self->key};
    return mdb_put(self->transaction, self->database, &key, &self->value, 0);
}

bool writer_put(writer *self, const yprof_chunk *chunk, yprof_error *error)
{
    return change(self, put_chunk, chunk->key, (MDB_val){chunk->size, (void *)chunk->data}, error);
}

static int remove_chunk(void *context)
{
    writer *self = context;
    MDB_val key = {sizeof self->key, &self->key};
    const int code = mdb_del(self->transaction, self->database, &key, NULL);
    return code == MDB_NOTFOUND ? 0 : code;
}

bool writer_remove(writer *self, yprof_key key, yprof_error *error)
{
    return change(self, remove_chunk, key, (MDB_val){0}, error);
}

static int commit_transaction(void *context)
{
    writer *self = context;
    MDB_txn *transaction = self->transaction;
    self->transaction = NULL;
    self->small_commits = self->pending <= SMALL_COMMIT ? self->small_commits + 1 : 0;
    self->pending = 0;
    return mdb_txn_commit(transaction);
}

bool writer_commit(writer *self, yprof_error *error)
{
    if (!self->transaction)
        return true;
    if (!check_unchanged(self, error))
        return drop_transaction(self);
    if (!run(self, commit_transaction, error))
        return false;

    header now;
    if (!header_read(&now, self->fd, error) ||
        now.file_size < header_committed_size(&self->committed))
        return check_unchanged(self, error) && yprof_blame(error, "%s", self->options->path);
    self->committed = now;
    if (!header_seal(&self->committed, self->fd))
        return yprof_fail(error, "write %s: %m", self->options->path);

    struct stat status;
    return fstat(self->fd, &status) != 0 || status.st_nlink > 0 ||
           file_rescue(self->fd, self->options->path, header_committed_size(&now), error);
}
