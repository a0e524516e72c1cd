/* A read transaction that no file can crash. LMDB only finds chunks; their bytes are read into a
 * buffer, so a scan does not make the store resident. */
#ifndef LMDB_VIEW_H
#define LMDB_VIEW_H

#include <lmdb.h>
#include <yprof/plugin.h>
#include <yprof/support/array.h>

typedef struct view {
    int fd; /* LMDB's */
    uint64_t commit;

    MDB_env *environment;
    MDB_txn *transaction;
    MDB_cursor *cursor;
    uint64_t file_size;
    uintptr_t map_start, map_end; /* 0 until they are needed */
    unsigned finds;
} view;

typedef enum view_seek { SEEK_KEY, SEEK_BEFORE_KEY } view_seek;

typedef struct chunk_extent {
    bool found;
    yprof_key key;
    uint64_t offset, size;
} chunk_extent;

typedef YPROF_ARRAY(char) chunk_bytes;

/* `store` has passed header_read, and stays the caller's. Close the view even if this fails. */
bool view_open(view *self, int store, yprof_error *error);
void view_close(view *self);

/* Moves to the last commit. */
bool view_begin(view *self, yprof_error *error);
bool view_find(view *self, view_seek seek, yprof_key key, chunk_extent *extent, yprof_error *error);
bool view_read(const view *self, const chunk_extent *extent, chunk_bytes *bytes,
               yprof_error *error);

#endif
