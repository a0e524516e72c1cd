/* A column's cells become codes, (cell - min) / step, with one more code for nil. The codes or
 * their differences are written as varints and compressed. */
#include "trace/codec.h"

#include <endian.h>
#include <xxhash.h>
#include <zstd.h>

#include "trace/format.h"

enum { MODE_CONSTANT, MODE_PLAIN, MODE_DELTA, MODE_RAW };
enum { FLAG_NIL = 4, FLAG_COMPRESSED = 8, MODE_MASK = 3 };
enum {
    CHECKSUM_SIZE = sizeof(uint64_t),
    VARINT_MOST = 10,
    PLAIN_MOST = CHUNK_ROWS * VARINT_MOST,
    HEADER_FIELDS = 5,
    SAMPLES = 128,
    WORTH_COMPRESSING = 48,
    ZSTD_LEVEL = 1,
};

/* Wider columns, such as text and floats, are stored as they are. */
#define WIDEST_SPAN (UINT64_C(1) << 56)

/* Comparing and multiplying 64-bit lanes takes more than x86-64's baseline. */
#if defined __x86_64__ && !defined __clang__
#define WIDE_VECTORS                                                                               \
    __attribute__((target_clones("arch=x86-64-v4", "avx2", "default"), optimize("O3")))
#else
#define WIDE_VECTORS
#endif

struct codec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    YPROF_ARRAY(uint8_t) out;
    uint64_t codes[CHUNK_ROWS];
    uint8_t plain[PLAIN_MOST + VARINT_MOST];
};

codec *codec_new(void)
{
    return YPROF_NEW(codec, 1);
}

void codec_free(codec *self)
{
    if (!self)
        return;
    ZSTD_freeCCtx(self->compressor);
    ZSTD_freeDCtx(self->decompressor);
    YPROF_RELEASE(&self->out);
    free(self);
}

static uint64_t zigzag(uint64_t value)
{
    return value << 1 ^ -(value >> 63);
}

static uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

/* Reads at most VARINT_MOST bytes, and stops before `end`. */
static inline const uint8_t *get_varint(const uint8_t *in, const uint8_t *end, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && in < end; shift += 7) {
        const uint8_t byte = *in++;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return in;
    }
    return NULL;
}

static uint64_t checksum(const yprof_chunk *chunk)
{
    const uint64_t seed = yprof_hash(chunk->key.stream + 1) + chunk->key.index;
    return htole64(XXH3_64bits_withSeed((const uint8_t *)chunk->data + CHECKSUM_SIZE,
                                        chunk->size - CHECKSUM_SIZE, seed));
}

/* ---- Encoding ---- */

static uint64_t gcd(uint64_t a, uint64_t b)
{
    while (b) {
        const uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static size_t sample_stride(size_t rows)
{
    return rows / SAMPLES | 1;
}

WIDE_VECTORS static packed_column measure(const yprof_cell *cells, size_t rows)
{
    /* Less one, nil wraps around to the largest value, so it is never the minimum. */
    int64_t below_min = INT64_MAX;
    int64_t max = YPROF_NIL;
    int64_t min = INT64_MAX;
    for (size_t row = 0; row < rows; row++) {
        const yprof_cell cell = cells[row];
        below_min = YPROF_MIN(below_min, (int64_t)((uint64_t)cell - 1));
        max = YPROF_MAX(max, cell);
        min = YPROF_MIN(min, cell);
    }
    const cell_range range =
        max == YPROF_NIL ? (cell_range){1, 0} : (cell_range){below_min + 1, max};
    return (packed_column){.rows = rows, .range = range, .has_nil = min == YPROF_NIL, .step = 1};
}

static uint64_t span_of(const packed_column *column)
{
    return (uint64_t)column->range.max - (uint64_t)column->range.min;
}

/* Turns cells into codes. False if `step` leaves a remainder somewhere. */
WIDE_VECTORS static bool divide(uint64_t *restrict codes, const yprof_cell *cells,
                                const packed_column *column)
{
    /* Multiplying by the inverse of an odd number divides its multiples, and takes all else out of
     * range. The rotation does the same for the factors of two. */
    const unsigned twos = (unsigned)__builtin_ctzll(column->step);
    const uint64_t odd = column->step >> twos;
    uint64_t inverse = odd;
    for (int round = 0; round < 5; round++)
        inverse *= 2 - odd * inverse;

    const uint64_t min = (uint64_t)column->range.min;
    const uint64_t top = span_of(column) / column->step;
    const size_t rows = column->rows;
    uint64_t highest = 0;
    for (size_t row = 0; row < rows; row++) {
        const uint64_t product = ((uint64_t)cells[row] - min) * inverse;
        const uint64_t code = product >> twos | product << (-twos & 63);
        const uint64_t nil = -(uint64_t)(cells[row] == YPROF_NIL);
        highest = YPROF_MAX(highest, code & ~nil);
        codes[row] = (code & ~nil) | ((top + 1) & nil);
    }
    return highest <= top;
}

static uint64_t likely_step(const yprof_cell *cells, const packed_column *column)
{
    uint64_t step = span_of(column);
    for (size_t row = 0; row < column->rows && step != 1; row += sample_stride(column->rows))
        if (cells[row] != YPROF_NIL)
            step = gcd((uint64_t)cells[row] - (uint64_t)column->range.min, step);
    return step ? step : 1;
}

static bool differences_are_smaller(const uint64_t *codes, size_t rows)
{
    /* Plain codes repeat more often, which is worth about two bits each. */
    int saved = 0;
    for (size_t row = 1; row < rows; row += sample_stride(rows))
        saved += __builtin_clzll(zigzag(codes[row] - codes[row - 1]) | 1) -
                 __builtin_clzll(codes[row] | 1) - 2;
    return saved > 0;
}

/* Chooses the column's mode and writes it to `plain`. Returns the size. */
static size_t pack(codec *self, packed_column *column, const yprof_cell *cells)
{
    const size_t rows = column->rows;
    uint64_t *codes = self->codes;
    if (column->range.min > column->range.max || (span_of(column) == 0 && !column->has_nil)) {
        column->mode = MODE_CONSTANT;
        return 0;
    }
    if (span_of(column) >= WIDEST_SPAN) {
        column->mode = MODE_RAW;
        for (size_t row = 0; row < rows; row++)
            codes[row] = htole64((uint64_t)cells[row]);
        memcpy(self->plain, codes, rows * sizeof *codes);
        return rows * sizeof *codes;
    }
    column->step = likely_step(cells, column);
    if (!divide(codes, cells, column)) {
        column->step = 1;
        divide(codes, cells, column);
    }

    uint8_t *out = self->plain;
    if (differences_are_smaller(codes, rows)) {
        column->mode = MODE_DELTA;
        uint64_t previous = 0;
        for (size_t row = 0; row < rows; row++) {
            const uint64_t code = codes[row];
            out = put_varint(out, zigzag(code - previous));
            previous = code;
        }
    } else {
        column->mode = MODE_PLAIN;
        for (size_t row = 0; row < rows; row++)
            out = put_varint(out, codes[row]);
    }
    return (size_t)(out - self->plain);
}

static void append_varint(codec *self, uint64_t value)
{
    uint8_t bytes[VARINT_MOST];
    YPROF_EXTEND(&self->out, bytes, (size_t)(put_varint(bytes, value) - bytes));
}

static void encode_column(codec *self, const yprof_cell *cells, size_t rows)
{
    packed_column column = measure(cells, rows);
    size_t size = pack(self, &column, cells);
    const void *data = self->plain;
    if (size >= WORTH_COMPRESSING) {
        if (!self->compressor)
            self->compressor = ZSTD_createCCtx();
        /* This fails if the result outgrows the space, and then the column stays as it is. */
        const size_t packed = ZSTD_compressCCtx(self->compressor, self->codes, sizeof self->codes,
                                                self->plain, size, ZSTD_LEVEL);
        if (!ZSTD_isError(packed) && packed < size) {
            column.mode |= FLAG_COMPRESSED;
            data = self->codes;
            size = packed;
        }
    }
    const uint64_t header[HEADER_FIELDS] = {column.mode | (column.has_nil ? FLAG_NIL : 0),
                                            zigzag((uint64_t)column.range.min),
                                            zigzag(span_of(&column)), column.step, size};
    for (size_t field = 0; field < HEADER_FIELDS; field++)
        append_varint(self, header[field]);
    YPROF_EXTEND(&self->out, data, size);
}

static yprof_chunk seal(codec *self, yprof_key key)
{
    const yprof_chunk chunk = {key, self->out.items, self->out.count};
    const uint64_t sum = checksum(&chunk);
    memcpy(self->out.items, &sum, sizeof sum);
    return chunk;
}

yprof_chunk codec_encode(codec *self, yprof_key key, const row_buffer *rows)
{
    YPROF_RESIZE(&self->out, CHECKSUM_SIZE);
    append_varint(self, rows->count);
    for (size_t column = 0; column < rows->width; column++)
        encode_column(self, rows_column(rows, column), rows->count);
    return seal(self, key);
}

yprof_chunk codec_encode_version(codec *self, uint32_t version)
{
    const uint32_t stored = htole32(version);
    YPROF_RESIZE(&self->out, CHECKSUM_SIZE);
    YPROF_EXTEND(&self->out, &stored, sizeof stored);
    return seal(self, (yprof_key){STREAM_ROOT, CHUNK_VERSION});
}

/* ---- Decoding ---- */

bool codec_verify(const yprof_chunk *chunk)
{
    if (chunk->size < CHECKSUM_SIZE)
        return false;
    const uint64_t sum = checksum(chunk);
    return memcmp(chunk->data, &sum, sizeof sum) == 0;
}

bool codec_version(const yprof_chunk *chunk, uint32_t *version)
{
    if (chunk->size < CHECKSUM_SIZE + sizeof *version)
        return false;
    memcpy(version, (const uint8_t *)chunk->data + CHECKSUM_SIZE, sizeof *version);
    *version = le32toh(*version);
    return true;
}

bool codec_find(const yprof_chunk *chunk, size_t column, packed_column *found)
{
    if (chunk->size < CHECKSUM_SIZE)
        return false;
    const uint8_t *end = (const uint8_t *)chunk->data + chunk->size;
    uint64_t rows = 0;
    const uint8_t *in = get_varint((const uint8_t *)chunk->data + CHECKSUM_SIZE, end, &rows);
    if (!in || rows == 0 || rows > CHUNK_ROWS)
        return false;
    for (size_t at = 0; in < end; at++) {
        uint64_t header[HEADER_FIELDS];
        for (size_t field = 0; field < HEADER_FIELDS; field++)
            if (!(in = get_varint(in, end, &header[field])))
                return false;
        const uint64_t min = unzigzag(header[1]);
        *found = (packed_column){.rows = rows,
                                 .range = {(int64_t)min, (int64_t)(min + unzigzag(header[2]))},
                                 .has_nil = header[0] & FLAG_NIL,
                                 .mode = header[0] & ~(uint64_t)FLAG_NIL,
                                 .step = header[3],
                                 .data = in,
                                 .size = header[4]};
        if (found->size > (size_t)(end - in) || found->step == 0 || found->range.min == YPROF_NIL)
            return false;
        if (at == column)
            return found->range.min <= found->range.max ||
                   (found->has_nil && found->mode == MODE_CONSTANT);
        in += found->size;
    }
    *found = (packed_column){.rows = rows, .range = {1, 0}, .has_nil = true, .step = 1};
    return true;
}

static bool unpack_raw(const packed_column *column, const uint8_t *in, size_t size,
                       yprof_cell *cells)
{
    if (size != column->rows * sizeof *cells)
        return false;
    memcpy(cells, in, size);
    bool in_range = true;
    for (size_t row = 0; row < column->rows; row++) {
        const yprof_cell cell = cells[row] = (yprof_cell)le64toh((uint64_t)cells[row]);
        in_range &= cell == YPROF_NIL ? column->has_nil
                                      : cell >= column->range.min && cell <= column->range.max;
    }
    return in_range;
}

static inline __attribute__((always_inline)) bool unpack_codes(const packed_column *column,
                                                               const uint8_t *in, size_t size,
                                                               yprof_cell *cells, bool delta)
{
    const uint8_t *end = in + size;
    const uint64_t min = (uint64_t)column->range.min;
    const uint64_t step = column->step;
    const uint64_t top = span_of(column) / step;
    const size_t rows = column->rows;
    uint64_t code = 0;
    for (size_t row = 0; row < rows; row++) {
        uint64_t value = 0;
        if (__builtin_expect(in < end && *in < 0x80, 1))
            value = *in++;
        else if (!(in = get_varint(in, end, &value)))
            return false;
        code = delta ? code + unzigzag(value) : value;
        if (__builtin_expect(code <= top, 1))
            cells[row] = (yprof_cell)(min + code * step);
        else if (column->has_nil)
            cells[row] = YPROF_NIL;
        else
            return false;
    }
    return in == end;
}

bool codec_decode(codec *self, const packed_column *column, yprof_cell *cells)
{
    const uint8_t *in = column->data;
    size_t size = column->size;
    if (column->mode & FLAG_COMPRESSED) {
        if (!self->decompressor)
            self->decompressor = ZSTD_createDCtx();
        size = ZSTD_decompressDCtx(self->decompressor, self->plain, PLAIN_MOST, in, size);
        in = self->plain;
        if (ZSTD_isError(size))
            return false;
    }
    switch (column->mode & MODE_MASK) {
    case MODE_PLAIN:
        return unpack_codes(column, in, size, cells, false);
    case MODE_DELTA:
        return unpack_codes(column, in, size, cells, true);
    case MODE_RAW:
        return unpack_raw(column, in, size, cells);
    default: {
        const yprof_cell constant = column->has_nil ? YPROF_NIL : column->range.min;
        const size_t rows = column->rows;
        for (size_t row = 0; row < rows; row++)
            cells[row] = constant;
        return true;
    }
    }
}
