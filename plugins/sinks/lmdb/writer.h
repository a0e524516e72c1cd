/* Writes a new store. */
#ifndef LMDB_WRITER_H
#define LMDB_WRITER_H

#include <yprof/plugin.h>

typedef struct writer_options {
    const char *path;
    bool overwrite;
    bool sync;
    int64_t max_size;
} writer_options;

typedef struct writer writer;

/* The options outlive the writer. */
writer *writer_create(const writer_options *options, yprof_error *error);
void writer_close(writer *self);
int writer_fd(const writer *self);
/* Whether someone else was seen to change the file. */
bool writer_lost_file(const writer *self);

/* As in yprof_store, from one thread. */
bool writer_put(writer *self, const yprof_chunk *chunk, yprof_error *error);
bool writer_remove(writer *self, yprof_key key, yprof_error *error);
bool writer_commit(writer *self, yprof_error *error);
uint64_t writer_room(const writer *self);

#endif
