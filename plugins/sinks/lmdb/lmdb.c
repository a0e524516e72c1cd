/* The store: chunks in one LMDB file. */
#include <lmdb.h>

#include "snapshot.h"
#include "writer.h"

enum { MIN_SIZE_LIMIT = 1000000 };

typedef struct lmdb_store {
    writer_options options;
    writer *writer; /* if the store was created */
} lmdb_store;

static bool lmdb_open(void *state, const yprof_host *host, yprof_error *error)
{
    (void)host;
    const lmdb_store *self = state;
    /* The library that is loaded need not be the one that the build checked. */
    int major = 0;
    int minor = 0;
    int patch = 0;
    mdb_version(&major, &minor, &patch);
    if (MDB_VERINT(major, minor, patch) >= MDB_VERINT(0, 9, 90))
        return yprof_fail(error, "the installed LMDB is %d.%d.%d, and stores need LMDB 0.9", major,
                          minor, patch);
    if (self->options.max_size != YPROF_NIL && self->options.max_size < MIN_SIZE_LIMIT)
        return yprof_fail(error, "max_size must be at least 1MB");
    return true;
}

static writer *writer_of(void *state)
{
    return ((lmdb_store *)state)->writer;
}

static void lmdb_close(void *state)
{
    writer_close(writer_of(state));
}

static bool lmdb_create(void *state, yprof_error *error)
{
    lmdb_store *self = state;
    self->writer = writer_create(&self->options, error);
    return self->writer;
}

static bool lmdb_put(void *state, const yprof_chunk *chunk, yprof_error *error)
{
    return writer_put(writer_of(state), chunk, error);
}

static bool lmdb_remove(void *state, yprof_key key, yprof_error *error)
{
    return writer_remove(writer_of(state), key, error);
}

static bool lmdb_commit(void *state, yprof_error *error)
{
    return writer_commit(writer_of(state), error);
}

static uint64_t lmdb_room(void *state)
{
    return writer_room(writer_of(state));
}

static void *lmdb_snapshot(void *state, yprof_error *error)
{
    const lmdb_store *self = state;
    if (!self->writer)
        return snapshot_open(self->options.path, error);
    if (writer_lost_file(self->writer)) {
        yprof_fail(error, "another program has changed it");
        return NULL;
    }
    /* The file may have another name by now. */
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", writer_fd(self->writer));
    return snapshot_open(path, error);
}

static const yprof_option options[] = {
    {"path", YPROF_OPT_TEXT, NULL, offsetof(lmdb_store, options.path),
     "the store's file; by default a new name in the working directory"},
    {"overwrite", YPROF_OPT_BOOL, "false", offsetof(lmdb_store, options.overwrite),
     "replace an existing file"},
    {"max_size", YPROF_OPT_BYTES, NULL, offsetof(lmdb_store, options.max_size),
     "stop recording before the file outgrows this; by default, before the disk fills"},
    {"sync", YPROF_OPT_BOOL, "true", offsetof(lmdb_store, options.sync),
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
                                  .room = lmdb_room,
                                  .snapshot = lmdb_snapshot,
                                  .get = snapshot_get,
                                  .list = snapshot_list,
                                  .release = snapshot_release,
                                  .remove = lmdb_remove},
};
