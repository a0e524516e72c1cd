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

#include "chunk_index.h"

enum { TRIES_WHILE_GROWING = 20, PAUSE_MICROSECONDS = 5000 };

typedef struct chunk_extent {
    yprof_key key;
    int fd; /* the store or the index */
    uint64_t offset, size;
} chunk_extent;

/* Chunks are read into a buffer, so a scan does not make the whole store resident. */
typedef struct snapshot {
    int store, index_fd;
    YPROF_ARRAY(chunk_extent) extents; /* by descending key */
    YPROF_ARRAY(char) buffer;
    const chunk_extent *buffered;
} snapshot;

static bool read_at(int fd, void *bytes, size_t size, uint64_t offset, yprof_error *error)
{
    const ssize_t got = pread(fd, bytes, size, (off_t)offset);
    return got == (ssize_t)size ||
           (got < 0 ? yprof_fail(error, "read it: %m") : yprof_fail(error, "it ends early"));
}

static bool write_index_in_child(int store, bool growing, int index_fd, yprof_error *error)
{
    const pid_t child = fork();
    if (child == 0) {
        static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
        for (size_t i = 0; i < YPROF_COUNT(crashes); i++)
            signal(crashes[i], _exit);
        close(STDERR_FILENO); /* where LMDB's assertions go */
        chunk_index_write(store, growing, index_fd);
        _exit(0);
    }
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return child > 0 || yprof_fail(error, "fork: %m");
}

static bool make_index(const snapshot *self, bool own, bool growing, yprof_error *error)
{
    if (ftruncate(self->index_fd, 0) != 0 || lseek(self->index_fd, 0, SEEK_SET) != 0)
        return yprof_fail(error, "make a file in memory: %m");
    if (own)
        chunk_index_write(self->store, growing, self->index_fd);
    else if (!write_index_in_child(self->store, growing, self->index_fd, error))
        return false;
    index_head head;
    if (!read_at(self->index_fd, &head, sizeof head, 0, error))
        return false;
    if (!head.complete)
        *error = head.error;
    return head.complete;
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
        if (check_file(self->store, error) && make_index(self, own, growing, error))
            break;
        if (!growing || tries == TRIES_WHILE_GROWING)
            return false;
        usleep(PAUSE_MICROSECONDS);
    }
    index_entry entry;
    for (off_t at = sizeof(index_head);
         pread(self->index_fd, &entry, sizeof entry, at) == sizeof entry;) {
        at += sizeof entry;
        const bool copied = entry.offset == COPIED;
        YPROF_PUSH(&self->extents, {entry.key, copied ? self->index_fd : self->store,
                                    copied ? (uint64_t)at : entry.offset, entry.size});
        at += copied ? (off_t)entry.size : 0;
    }
    return true;
}

void *snapshot_open(int store, bool own, yprof_error *error)
{
    snapshot *self = YPROF_NEW(snapshot, 1);
    self->store = store;
    self->index_fd = memfd_create("yprof-index", MFD_CLOEXEC);
    if (load(self, own, error))
        return self;
    snapshot_release(self);
    return NULL;
}

static int by_descending_key(const void *key, const void *entry)
{
    return compare_keys(((const chunk_extent *)entry)->key, *(const yprof_key *)key);
}

static bool fetch(snapshot *self, const chunk_extent *from, yprof_chunk *chunk, yprof_error *error)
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
    const chunk_extent *found = self->extents.count
                                    ? bsearch(&chunk->key, self->extents.items, self->extents.count,
                                              sizeof *found, by_descending_key)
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
    for (size_t i = self->extents.count; i-- > 0;)
        if (!fetch(self, &self->extents.items[i], &chunk, error) || !visit(context, &chunk, error))
            return false;
    return true;
}

void snapshot_release(void *handle)
{
    snapshot *self = handle;
    close(self->store);
    close(self->index_fd);
    YPROF_RELEASE(&self->extents);
    YPROF_RELEASE(&self->buffer);
    free(self);
}
