/* One commit of a store, which may still be growing. It never makes the writer wait. */
#ifndef LMDB_SNAPSHOT_H
#define LMDB_SNAPSHOT_H

#include <yprof/plugin.h>

void *snapshot_open(const char *path, yprof_error *error);
bool snapshot_get(void *handle, yprof_chunk *chunk, yprof_error *error);
bool snapshot_list(void *handle, yprof_chunk_fn *visit, void *context, yprof_error *error);
void snapshot_release(void *handle);

#endif
