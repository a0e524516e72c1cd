/* What the encoder and the decoder share. A column's cells become codes, (cell - min) / step, with
 * one more code for nil. The codes or their differences are written as varints and compressed,
 * or, where that is hardly longer, the codes are written with a fixed number of bits each. Codes
 * that rise slowly, as times do, are written in unary: row N sets the bit N + its code. */
#ifndef CORE_TRACE_PACKING_H
#define CORE_TRACE_PACKING_H

#include <endian.h>
#include <yprof/support/array.h>
#include <yprof/support/map.h>
#include <zstd.h>

#include "trace/codec.h"

enum { MODE_CONSTANT, MODE_PLAIN, MODE_DELTA, MODE_RAW };
enum { FLAG_NIL = 4, FLAG_COMPRESSED = 8, FLAG_FIXED_BITS = 16, FLAG_UNARY = 32, MODE_MASK = 3 };
enum { CHECKSUM_SIZE = sizeof(uint64_t), MAX_VARINT = 10, MAX_PLAIN = CHUNK_ROWS * MAX_VARINT };

/* The varints in front of each column. */
enum { HEADER_MODE, HEADER_MIN, HEADER_SPAN, HEADER_STEP, HEADER_SIZE, HEADER_FIELDS };

/* How a long column of a stream has compressed. */
typedef struct zstd_history {
    size_t pause, untried; /* chunks to skip after the last try, and how many of them remain */
    size_t bits;           /* of its codes then */
} zstd_history;

struct codec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    YPROF_ARRAY(uint8_t) out;
    yprof_map history_of; /* a stream and a column, to an index + 1 */
    YPROF_ARRAY(zstd_history) histories;
    uint64_t codes[CHUNK_ROWS];
    uint8_t plain[MAX_PLAIN + MAX_VARINT];
    uint8_t compressed[CHUNK_ROWS * sizeof(yprof_cell)];
};

static inline uint64_t zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static inline uint64_t span_of(const packed_column *column)
{
    return (uint64_t)column->range.max - (uint64_t)column->range.min;
}

/* Wider columns, such as text and floats, are stored as they are. */
#define WIDEST_SPAN (UINT64_C(1) << 56)

/* For FLAG_FIXED_BITS. At most 57, so that one word holds a code wherever in a byte it starts. */
static inline size_t bits_of(const packed_column *column)
{
    return 64 - (size_t)__builtin_clzll((span_of(column) / column->step + column->has_nil) | 1);
}

static inline size_t fixed_bits_size(const packed_column *column)
{
    return (column->rows * bits_of(column) + 7) / 8;
}

/* For FLAG_UNARY: whole words of 64 bits. */
static inline size_t unary_size(const packed_column *column)
{
    return (span_of(column) / column->step + column->rows + 63) / 64 * sizeof(uint64_t);
}

/* As it is stored. The chunk has space for one. */
uint64_t chunk_checksum(const yprof_chunk *chunk);

#endif
