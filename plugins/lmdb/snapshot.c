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

typedef struct mapping {
    char *bytes;
    size_t size;
} mapping;

typedef struct snapshot {
    int fd;
    mapping store, catalog;
    YPROF_ARRAY(yprof_chunk) chunks; /* by falling key */
} snapshot;

static bool map_file(mapping *map, int fd, yprof_error *error)
{
    struct stat status;
    char *bytes = fstat(fd, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return yprof_fail(error, "map it: %m");
    *map = (mapping){bytes, (size_t)status.st_size};
    return true;
}

static void unmap(mapping *map)
{
    if (map->bytes)
        munmap(map->bytes, map->size);
    *map = (mapping){0};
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

static bool map_catalog(snapshot *self, bool own, bool growing, yprof_error *error)
{
    unmap(&self->catalog);
    const int catalog = memfd_create("yprof-catalog", MFD_CLOEXEC);
    if (catalog < 0)
        return yprof_fail(error, "memfd_create: %m");
    if (own)
        catalog_write(self->fd, growing, catalog);
    const bool mapped = (own || write_catalog_in_child(self->fd, growing, catalog, error)) &&
                        map_file(&self->catalog, catalog, error);
    close(catalog);
    const catalog_head *head = (const catalog_head *)self->catalog.bytes;
    if (mapped && !head->whole)
        *error = head->error;
    return mapped && head->whole;
}

/* The writer holds the file's lock for as long as it lives. */
static bool is_growing(int store)
{
    return flock(store, LOCK_SH | LOCK_NB) != 0 || flock(store, LOCK_UN) != 0;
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
        const bool growing = own || is_growing(self->fd);
        if (check_file(self->fd, error) && map_catalog(self, own, growing, error))
            break;
        if (!growing || tries == TRIES_WHILE_GROWING)
            return false;
        usleep(PAUSE_MICROSECONDS);
    }
    if (!map_file(&self->store, self->fd, error))
        return false;
    for (size_t at = sizeof(catalog_head); at < self->catalog.size;) {
        catalog_entry entry;
        memcpy(&entry, self->catalog.bytes + at, sizeof entry);
        at += sizeof entry;
        const bool copied = entry.offset == COPIED;
        YPROF_PUSH(&self->chunks,
                   {entry.key, copied ? self->catalog.bytes + at : self->store.bytes + entry.offset,
                    entry.size});
        at += copied ? entry.size : 0;
    }
    return true;
}

void *snapshot_open(int store, bool own, yprof_error *error)
{
    snapshot *self = YPROF_NEW(snapshot, 1);
    self->fd = store;
    if (load(self, own, error))
        return self;
    snapshot_release(self);
    return NULL;
}

static int by_falling_key(const void *a, const void *b)
{
    return compare_keys(((const yprof_chunk *)b)->key, ((const yprof_chunk *)a)->key);
}

bool snapshot_get(void *handle, yprof_chunk *chunk, yprof_error *error)
{
    const snapshot *self = handle;
    const yprof_chunk *found =
        self->chunks.count
            ? bsearch(chunk, self->chunks.items, self->chunks.count, sizeof *chunk, by_falling_key)
            : NULL;
    if (!found)
        return yprof_fail(error, "chunk %" PRIu64 " of stream %" PRIu64 " is missing",
                          chunk->key.index, chunk->key.stream);
    *chunk = *found;
    return true;
}

/* Reads through a buffer, so that one pass over the store does not make it all resident. */
bool snapshot_list(void *handle, yprof_chunk_fn *visit, void *context, yprof_error *error)
{
    const snapshot *self = handle;
    YPROF_ARRAY(char) buffer = {0};
    bool ok = true;
    for (size_t i = self->chunks.count; ok && i-- > 0;) {
        yprof_chunk chunk = self->chunks.items[i];
        const size_t offset = (uintptr_t)chunk.data - (uintptr_t)self->store.bytes;
        if (offset < self->store.size) {
            YPROF_RESERVE(&buffer, chunk.size);
            chunk.data = buffer.items;
            ok = pread(self->fd, buffer.items, chunk.size, (off_t)offset) == (ssize_t)chunk.size ||
                 yprof_fail(error, "read it: %m");
        }
        ok = ok && visit(context, &chunk, error);
    }
    YPROF_RELEASE(&buffer);
    return ok;
}

void snapshot_release(void *handle)
{
    snapshot *self = handle;
    unmap(&self->store);
    unmap(&self->catalog);
    close(self->fd);
    YPROF_RELEASE(&self->chunks);
    free(self);
}
