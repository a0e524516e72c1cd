#include "trace/format.h"
#include "trace/packing.h"

enum { SAMPLES = 128, WORTH_COMPRESSING = 48, ZSTD_LEVEL = 1 };

/* Comparing and multiplying 64-bit lanes takes more than x86-64's baseline. The loader picks a
 * clone before ThreadSanitizer has started, which would crash. */
#if defined __x86_64__ && __GNUC__ >= 12 && !defined __SANITIZE_THREAD__
#define WIDE_VECTORS                                                                               \
    __attribute__((target_clones("arch=x86-64-v4", "avx2", "default"), optimize("O3")))
#else
#define WIDE_VECTORS
#endif

static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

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

/* Writes the codes to `plain`, lowest bit first. */
static void pack_fixed_bits(codec *self, const packed_column *column, const yprof_cell *cells)
{
    divide(self->codes, cells, column);
    const size_t bits = bits_of(column);
    uint8_t *out = self->plain;
    uint64_t word = 0;
    size_t used = 0;
    for (size_t row = 0; row < column->rows; row++) {
        word |= self->codes[row] << used;
        used += bits;
        const uint64_t stored = htole64(word);
        memcpy(out, &stored, sizeof stored);
        out += used / 8;
        word = used == 64 ? 0 : word >> (used & ~(size_t)7);
        used %= 8;
    }
}

static void append_varint(codec *self, uint64_t value)
{
    uint8_t bytes[MAX_VARINT];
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
    const bool has_codes = (column.mode & MODE_MASK) != MODE_RAW && size > 0;
    if (has_codes && fixed_bits_size(&column) < size) {
        column.mode = MODE_PLAIN | FLAG_FIXED_BITS;
        pack_fixed_bits(self, &column, cells);
        data = self->plain;
        size = fixed_bits_size(&column);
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
    const uint64_t sum = chunk_checksum(&chunk);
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
