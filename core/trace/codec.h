/* Chunks as bytes: a checksum, then a block of compressed columns. */
#ifndef CORE_TRACE_CODEC_H
#define CORE_TRACE_CODEC_H

#include "trace/rows.h"
#include "trace/store.h"

/* Scratch space for one thread. */
typedef struct codec codec;

codec *codec_new(void);
void codec_free(codec *self);

/* Takes 1 to CHUNK_ROWS rows. The chunk's bytes live until the next call. */
yprof_chunk codec_encode(codec *self, yprof_key key, const row_buffer *rows);
yprof_chunk codec_encode_version(codec *self, uint32_t version);

/* The functions below take any bytes, and return false unless they are well formed. */

/* Whether the bytes are those that were stored under this key. */
bool codec_verify(const yprof_chunk *chunk);
bool codec_version(const yprof_chunk *chunk, uint32_t *version);

/* Of the cells that are not nil; min > max if there are none. Not for floats. */
typedef struct cell_range {
    yprof_cell min, max;
} cell_range;

typedef struct packed_column {
    size_t rows; /* 1 to CHUNK_ROWS */
    cell_range range;
    bool has_nil;
    uint64_t mode;
    uint64_t step;
    const uint8_t *data;
    size_t size;
} packed_column;

/* A column that the chunk lacks is all nil. */
bool codec_find(const yprof_chunk *chunk, size_t column, packed_column *found);
/* On success every cell is within the column's range, or nil if it has_nil. */
bool codec_decode(codec *self, const packed_column *column, yprof_cell *cells);

#endif
