/* One commit of a store. It needs no lock, and never holds up a writer. */
#ifndef LMDB_SNAPSHOT_H
#define LMDB_SNAPSHOT_H

#include <yprof/plugin.h>

/* Whether a writer has the file open: it holds the file's lock for as long as it lives. */
bool is_growing(int store);

/* `own`: this process wrote the file and does not commit during the call. Takes the descriptor. */
void *snapshot_open(int store, bool own, yprof_error *error);

bool snapshot_get(void *handle, yprof_chunk *chunk, yprof_error *error);
bool snapshot_list(void *handle, yprof_chunk_fn *visit, void *context, yprof_error *error);
void snapshot_release(void *handle);

#endif
