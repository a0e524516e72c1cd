#include "snapshot.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yprof/support/array.h>

#include "catalog.h"

enum { TRIES_WHILE_GROWING = 20, PAUSE_MICROSECONDS = 5000 };

typedef struct place {
    yprof_key key;
    int fd; /* the store or the catalog */
    uint64_t offset, size;
} place;

/* Chunks are read into a buffer, so a scan does not make the whole store resident. */
typedef struct snapshot {
    int store, catalog;
    YPROF_ARRAY(place) places; /* by falling key */
    YPROF_ARRAY(char) buffer;
    const place *buffered;
} snapshot;

static bool read_at(int fd, void *bytes, size_t size, uint64_t offset, yprof_error *error)
{
    const ssize_t got = pread(fd, bytes, size, (off_t)offset);
    return got == (ssize_t)size ||
           (got < 0 ? yprof_fail(error, "read it: %m") : yprof_fail(error, "it ends early"));
}

static bool write_catalog_in_child(int store, bool growing, int catalog, yprof_error *error)
{
    const pid_t child = fork();
    if (child == 0) {
        static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
        for (size_t i = 0; i < YPROF_COUNT(crashes); i++)
            signal(crashes[i], _exit);
        close(STDERR_FILENO); /* where LMDB's assertions go */
        catalog_write(store, growing, catalog);
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return child > 0 || yprof_fail(error, "fork: %m");
}

static bool make_catalog(const snapshot *self, bool own, bool growing, yprof_error *error)
{
    if (ftruncate(self->catalog, 0) != 0 || lseek(self->catalog, 0, SEEK_SET) != 0)
        return yprof_fail(error, "make a file in memory: %m");
    if (own)
        catalog_write(self->store, growing, self->catalog);
    else if (!write_catalog_in_child(self->store, growing, self->catalog, error))
        return false;
    catalog_head head;
    if (!read_at(self->catalog, &head, sizeof head, 0, error))
        return false;
    if (!head.whole)
        *error = head.error;
    return head.whole;
}

bool is_growing(int store)
{
    if (flock(store, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(store, LOCK_UN);
    return false;
}

static bool check_file(int store, yprof_error *error)
{
    struct stat status;
    if (fstat(store, &status) != 0 || !S_ISREG(status.st_mode))
        return yprof_fail(error, "it is not a yprof store, but a folder or a special file");
    return status.st_size > 0 || yprof_fail(error, "it is not a yprof store: the file is empty");
}

static bool load(snapshot *self, bool own, yprof_error *error)
{
    for (int tries = 1;; tries++) {
        const bool growing = own || is_growing(self->store);
        if (check_file(self->store, error) && make_catalog(self, own, growing, error))
            break;
        if (!growing || tries == TRIES_WHILE_GROWING)
            return false;
        usleep(PAUSE_MICROSECONDS);
    }
    catalog_entry entry;
    for (off_t at = sizeof(catalog_head);
         pread(self->catalog, &entry, sizeof entry, at) == sizeof entry;) {
        at += sizeof entry;
        const bool copied = entry.offset == COPIED;
        YPROF_PUSH(&self->places, {entry.key, copied ? self->catalog : self->store,
                                   copied ? (uint64_t)at : entry.offset, entry.size});
        at += copied ? (off_t)entry.size : 0;
    }
    return true;
}

void *snapshot_open(int store, bool own, yprof_error *error)
{
    snapshot *self = YPROF_NEW(snapshot, 1);
    self->store = store;
    self->catalog = memfd_create("yprof-catalog", MFD_CLOEXEC);
    if (load(self, own, error))
        return self;
    snapshot_release(self);
    return NULL;
}

static int by_falling_key(const void *key, const void *entry)
{
    return compare_keys(((const place *)entry)->key, *(const yprof_key *)key);
}

static bool fetch(snapshot *self, const place *from, yprof_chunk *chunk, yprof_error *error)
{
    if (self->buffered != from) {
        self->buffered = NULL;
        YPROF_RESERVE(&self->buffer, from->size);
        if (!read_at(from->fd, self->buffer.items, from->size, from->offset, error))
            return false;
        self->buffered = from;
    }
    *chunk = (yprof_chunk){from->key, self->buffer.items, from->size};
    return true;
}

bool snapshot_get(void *handle, yprof_chunk *chunk, yprof_error *error)
{
    snapshot *self = handle;
    const place *found = self->places.count
                             ? bsearch(&chunk->key, self->places.items, self->places.count,
                                       sizeof *found, by_falling_key)
                             : NULL;
    if (!found)
        return yprof_fail(error, "chunk %" PRIu64 " of stream %" PRIu64 " is missing",
                          chunk->key.index, chunk->key.stream);
    return fetch(self, found, chunk, error);
}

bool snapshot_list(void *handle, yprof_chunk_fn *visit, void *context, yprof_error *error)
{
    snapshot *self = handle;
    yprof_chunk chunk;
    for (size_t i = self->places.count; i-- > 0;)
        if (!fetch(self, &self->places.items[i], &chunk, error) || !visit(context, &chunk, error))
            return false;
    return true;
}

void snapshot_release(void *handle)
{
    snapshot *self = handle;
    close(self->store);
    close(self->catalog);
    YPROF_RELEASE(&self->places);
    YPROF_RELEASE(&self->buffer);
    free(self);
}
