/* Fetches chunks from a snapshot, with the rows that the journal adds to them. Each is copied and
 * verified when it is used, so what is decoded is what was checked. */
#ifndef CORE_TRACE_READ_CHUNKS_H
#define CORE_TRACE_READ_CHUNKS_H

#include "trace/codec.h"

typedef struct chunk_reader chunk_reader;

/* NULL if the store gives no snapshot. */
chunk_reader *chunks_open(store source, yprof_error *error);
/* The same snapshot for another thread, once the journal is loaded. Close it before `self`. */
chunk_reader *chunks_share(chunk_reader *self);
void chunks_close(chunk_reader *self);

/* Fails with a message about the store, and names it. Always false. */
bool chunks_damaged(const chunk_reader *self, yprof_error *error, const char *what);

bool chunks_version(chunk_reader *self, uint32_t *version, yprof_error *error);
/* Reads the directories of this many chunks of the journal. */
bool chunks_load_journal(chunk_reader *self, uint64_t count, yprof_error *error);

/* Good until the next chunks_find. */
typedef struct stored_column {
    size_t rows;
    cell_range range;
    bool has_nil;
    const struct cached_chunk *chunk;
    size_t index;
} stored_column;

/* A column of a chunk that must have this many rows, or any number if 0. */
bool chunks_find(chunk_reader *self, yprof_key key, size_t rows, size_t column,
                 stored_column *found, yprof_error *error);
bool chunks_decode(chunk_reader *self, const stored_column *column, yprof_cell *cells,
                   yprof_error *error);

#endif
