#include "chunk_index.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <yprof/support/memory.h>

enum { MAP_SLACK = 64 << 20 };

typedef struct walk {
    MDB_env *environment;
    MDB_txn *transaction;
    MDB_cursor *cursor;
    bool growing;
    uint64_t file_size;
    size_t page_size;
    uintptr_t map;
    FILE *out;
    yprof_error *error;
} walk;

static bool check(const walk *self, int code)
{
    if (code == MDB_INVALID || code == MDB_VERSION_MISMATCH)
        return yprof_fail(self->error, "it is not a yprof store");
    return code == 0 || yprof_fail(self->error, "the store is damaged: %s", mdb_strerror(code));
}

/* Where the file's first byte is mapped, which LMDB does not tell. */
static uintptr_t mapping_start(const void *byte)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *line = NULL;
    size_t capacity = 0;
    uintptr_t found = 0;
    while (maps && !found && getline(&line, &capacity, maps) > 0) {
        char *rest = NULL;
        const uintptr_t start = strtoull(line, &rest, 16);
        if (start <= (uintptr_t)byte && (uintptr_t)byte < strtoull(rest + 1, NULL, 16))
            found = start;
    }
    free(line);
    if (maps)
        fclose(maps);
    return found;
}

static uint64_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static bool begin(walk *self, int store)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", store);
    MDB_envinfo info;
    MDB_stat layout;
    if (!check(self, mdb_env_create(&self->environment)) ||
        !check(self, mdb_env_set_mapsize(self->environment, size_of(store) + MAP_SLACK)) ||
        !check(self, mdb_env_open(self->environment, path, ENVIRONMENT_FLAGS | MDB_RDONLY, 0)) ||
        !check(self, mdb_txn_begin(self->environment, NULL, MDB_RDONLY, &self->transaction)) ||
        !check(self, mdb_env_info(self->environment, &info)) ||
        !check(self, mdb_env_stat(self->environment, &layout)))
        return false;
    self->page_size = layout.ms_psize;
    self->file_size = size_of(store);
    const uint64_t expected = (info.me_last_pgno + 1) * self->page_size;
    if (self->file_size < expected)
        return yprof_fail(self->error,
                          "the store is truncated: it has %" PRIu64 " of %" PRIu64 " bytes",
                          self->file_size, expected);
    MDB_dbi database = 0;
    return check(self, mdb_dbi_open(self->transaction, NULL, 0, &database)) &&
           check(self, mdb_cursor_open(self->transaction, database, &self->cursor));
}

static bool write_entry(walk *self, MDB_val key, MDB_val value, index_entry *previous)
{
    index_entry entry = {.size = value.mv_size};
    if (key.mv_size != sizeof entry.key)
        return yprof_fail(self->error, "it is damaged, or not a yprof store");
    memcpy(&entry.key, key.mv_data, sizeof entry.key);
    entry.key = swap_key(entry.key);
    if (!self->map)
        self->map = mapping_start(key.mv_data);
    entry.offset = (uintptr_t)value.mv_data - self->map;
    if (compare_keys(entry.key, previous->key) >= 0 || entry.offset > self->file_size ||
        entry.size > self->file_size - entry.offset)
        return check(self, MDB_CORRUPTED);

    /* A value larger than a page has pages of its own, which stay until it is replaced. */
    const bool stable = entry.size > self->page_size && entry.key.stream == previous->key.stream;
    if (self->growing && !stable)
        entry.offset = COPIED;
    *previous = entry;
    fwrite(&entry, sizeof entry, 1, self->out);
    if (entry.offset == COPIED)
        fwrite(value.mv_data, 1, entry.size, self->out);
    return true;
}

static bool write_entries(walk *self)
{
    index_entry previous = {.key = {UINT64_MAX, UINT64_MAX}};
    MDB_val key;
    MDB_val value;
    int code = 0;
    while ((code = mdb_cursor_get(self->cursor, &key, &value, MDB_PREV)) == 0)
        if (!write_entry(self, key, value, &previous))
            return false;
    if (code != MDB_NOTFOUND)
        return check(self, code);

    /* The pages of a commit are safe until the second one after it is done. */
    MDB_envinfo info;
    mdb_env_info(self->environment, &info);
    return info.me_last_txnid <= mdb_txn_id(self->transaction) + 1 ||
           yprof_fail(self->error, "the store changes faster than it can be read");
}

void chunk_index_write(int store, bool growing, int index_fd)
{
    index_head head = {.error = {"the store is damaged: its index is broken"}};
    walk self = {.growing = growing, .out = fdopen(dup(index_fd), "w"), .error = &head.error};
    if (!self.out)
        return;
    /* If LMDB crashes, this head with its error is what remains. */
    fwrite(&head, sizeof head, 1, self.out);
    fflush(self.out);
    head.complete = begin(&self, store) && write_entries(&self);
    if (fflush(self.out) != 0 || ferror(self.out))
        head.complete = yprof_fail(&head.error, "list its chunks: %m");
    rewind(self.out);
    fwrite(&head, sizeof head, 1, self.out);
    fclose(self.out);
    mdb_cursor_close(self.cursor);
    mdb_txn_abort(self.transaction);
    mdb_env_close(self.environment);
}
