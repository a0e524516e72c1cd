#include "trace/format.h"
#include "trace/packing.h"
#include "trace/vectors.h"

enum { SAMPLES = 128, WORTH_COMPRESSING = 48, VARINT_GROUP = 64, MAX_UNARY_BITS = 6 };

/* Compressing is most of the work. If it saves less than a part in WORTH_ZSTD on a long column,
 * the stream's next chunks do not try: one at first, and twice as many after each vain try. */
enum { WORTH_ZSTD = 4, LONG_COLUMN = CHUNK_ROWS / 8, MAX_UNTRIED = 32 };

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

WIDE_VECTORS static bool never_fall(const uint64_t *codes, size_t rows)
{
    /* Most columns show at once that they do. */
    uint64_t signs = 0;
    for (size_t first = 1; first < rows && !(signs >> 63); first += SAMPLES)
        for (size_t row = first; row < YPROF_MIN(first + SAMPLES, rows); row++)
            signs |= codes[row] - codes[row - 1];
    return !(signs >> 63);
}

static inline void put_word(uint8_t *out, uint64_t word)
{
    word = htole64(word);
    memcpy(out, &word, sizeof word);
}

/* Sets bits in zeroed memory, at rising positions, without reading it. */
typedef struct bit_writer {
    uint8_t *out;
    size_t byte;
    uint64_t word; /* that starts at `byte` */
} bit_writer;

/* Takes up to 56 bits. */
static inline void set_bits(bit_writer *self, uint64_t position, uint64_t bits)
{
    const size_t passed = position / 8 - self->byte;
    self->word = (passed < 8 ? self->word >> passed * 8 : 0) | bits << position % 8;
    self->byte = position / 8;
    put_word(self->out + self->byte, self->word);
}

WIDE_VECTORS static size_t pack_unary(uint8_t *restrict out, const uint64_t *codes,
                                      const packed_column *column)
{
    static const uint64_t offsets[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    enum { GROUP = YPROF_COUNT(offsets) };
    bit_writer to = {memset(out, 0, unary_size(column))};
    const size_t rows = column->rows;
    for (size_t row = 0; row < rows;) {
        const uint64_t first = codes[row];
        if (row + GROUP > rows || codes[row + GROUP - 1] - first + GROUP > 56) {
            for (const size_t end = YPROF_MIN(row + GROUP / 2, rows); row < end; row++)
                set_bits(&to, codes[row] + row, 1);
            continue;
        }
        uint64_t bits = 0;
#pragma GCC unroll 1
        for (size_t i = 0; i < GROUP; i++)
            bits |= UINT64_C(1) << (codes[row + i] - first + offsets[i]);
        set_bits(&to, first + row, bits);
        row += GROUP;
    }
    return unary_size(column);
}

/* Moves each seven of the value's 56 bits into a byte of their own. */
static inline uint64_t spread_bits(uint64_t value)
{
    value = (value & 0x00fffffff0000000) << 4 | (value & 0x000000000fffffff);
    value = (value & 0x0fffc0000fffc000) << 2 | (value & 0x00003fff00003fff);
    return (value & 0x3f803f803f803f80) << 1 | (value & 0x007f007f007f007f);
}

/* As put_varint for each, with no branch that depends on one value's length. */
static inline __attribute__((always_inline)) uint8_t *
put_varint_group(uint8_t *restrict out, uint64_t values[restrict VARINT_GROUP])
{
    uint64_t bits = 0;
    for (size_t i = 0; i < VARINT_GROUP; i++)
        bits |= values[i];
    if (bits < 0x80) {
        for (size_t i = 0; i < VARINT_GROUP; i++)
            out[i] = (uint8_t)values[i];
        return out + VARINT_GROUP;
    }
    if (bits >> 56) {
        for (size_t i = 0; i < VARINT_GROUP; i++)
            out = put_varint(out, values[i]);
        return out;
    }
    uint64_t sizes[VARINT_GROUP];
    for (size_t i = 0; i < VARINT_GROUP; i++) {
        const uint64_t spread = spread_bits(values[i]);
        uint64_t later = spread >> 8;
        later |= later >> 8;
        later |= later >> 16;
        later |= later >> 32;
        const uint64_t more = (later + 0x7f7f7f7f7f7f7f7f) & 0x8080808080808080;
        values[i] = spread | more;
        sizes[i] = ((more >> 7) * 0x0101010101010101 >> 56) + 1;
    }
    for (size_t i = 0; i < VARINT_GROUP; i++) {
        put_word(out, values[i]);
        out += sizes[i];
    }
    return out;
}

WIDE_VECTORS static size_t pack_varints(uint8_t *start, const uint64_t *codes, size_t rows,
                                        bool delta)
{
    uint8_t *out = put_varint(start, delta ? zigzag(codes[0]) : codes[0]);
    size_t row = 1;
    for (; row + VARINT_GROUP <= rows; row += VARINT_GROUP) {
        uint64_t values[VARINT_GROUP];
        for (size_t i = 0; i < VARINT_GROUP; i++)
            values[i] = delta ? zigzag(codes[row + i] - codes[row + i - 1]) : codes[row + i];
        out = put_varint_group(out, values);
    }
    for (; row < rows; row++)
        out = put_varint(out, delta ? zigzag(codes[row] - codes[row - 1]) : codes[row]);
    return (size_t)(out - start);
}

/* Writes the codes lowest bit first, and overwrites them. */
WIDE_VECTORS static size_t pack_fixed_bits(uint8_t *restrict out, uint64_t *codes,
                                           const packed_column *column)
{
    size_t bits = bits_of(column);
    size_t count = column->rows;
    for (; 2 * bits <= 56 && count % 2 == 0; bits *= 2) {
        count /= 2;
        for (size_t i = 0; i < count; i++)
            codes[i] = codes[2 * i] | codes[2 * i + 1] << bits;
    }
    uint64_t word = 0;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        word |= codes[i] << used;
        used += bits;
        put_word(out, word);
        out += used / 8;
        word = used == 64 ? 0 : word >> (used & ~(size_t)7);
        used %= 8;
    }
    return fixed_bits_size(column);
}

static void use_fixed_bits(codec *self, packed_column *column)
{
    column->mode = MODE_PLAIN | FLAG_FIXED_BITS;
    column->data = self->plain;
    column->size = pack_fixed_bits(self->plain, self->codes, column);
}

static ZSTD_CCtx *new_compressor(void)
{
    /* Short matches take most of the time, and save next to nothing. */
    ZSTD_CCtx *compressor = yprof_allocated(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, 7);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, 13);
    return compressor;
}

/* Takes the column's bytes from `plain`, compressed if that makes them fewer. */
static void compress(codec *self, packed_column *column, size_t size)
{
    column->data = self->plain;
    column->size = size;
    if (size < WORTH_COMPRESSING)
        return;
    if (!self->compressor)
        self->compressor = new_compressor();
    /* This fails if the result outgrows the space. */
    const size_t packed = ZSTD_compress2(self->compressor, self->compressed,
                                         sizeof self->compressed, self->plain, size);
    if (!ZSTD_isError(packed) && packed < size) {
        column->mode |= FLAG_COMPRESSED;
        column->data = self->compressed;
        column->size = packed;
    }
}

static zstd_history *history_of(codec *self, uint64_t column_id)
{
    uint64_t *known = yprof_map_slot(&self->history_of, column_id);
    if (!*known) {
        YPROF_PUSH(&self->histories, {0});
        *known = self->histories.count;
    }
    return &self->histories.items[*known - 1];
}

static void pack_unordered(codec *self, packed_column *column, zstd_history *history)
{
    /* One stray value makes every fixed code wider, and then zstd is worth it again. */
    if (history->untried > 0 && bits_of(column) <= history->bits + 1) {
        history->untried--;
        use_fixed_bits(self, column);
        return;
    }
    const bool delta = differences_are_smaller(self->codes, column->rows);
    column->mode = delta ? MODE_DELTA : MODE_PLAIN;
    compress(self, column, pack_varints(self->plain, self->codes, column->rows, delta));
    const size_t fixed_size = fixed_bits_size(column);
    const bool vain = column->size > fixed_size - fixed_size / WORTH_ZSTD;
    const size_t pause = vain ? YPROF_MIN(YPROF_MAX(2 * history->pause, 1), MAX_UNTRIED) : 0;
    *history = (zstd_history){pause, pause, bits_of(column)};
}

static void pack_codes(codec *self, packed_column *column, uint64_t column_id)
{
    const size_t rows = column->rows;
    if (!column->has_nil && unary_size(column) * 8 <= rows * MAX_UNARY_BITS &&
        never_fall(self->codes, rows)) {
        column->mode = MODE_PLAIN | FLAG_UNARY;
        compress(self, column, pack_unary(self->plain, self->codes, column));
    } else {
        pack_unordered(self, column,
                       rows >= LONG_COLUMN ? history_of(self, column_id) : &(zstd_history){0});
    }
    if (fixed_bits_size(column) < column->size)
        use_fixed_bits(self, column);
}

static packed_column pack(codec *self, const yprof_cell *cells, size_t rows, uint64_t column_id)
{
    packed_column column = measure(cells, rows);
    if (column.range.min > column.range.max || (span_of(&column) == 0 && !column.has_nil)) {
        column.mode = MODE_CONSTANT;
    } else if (span_of(&column) >= WIDEST_SPAN) {
        column.mode = MODE_RAW;
        for (size_t row = 0; row < rows; row++)
            put_word(self->plain + row * sizeof *cells, (uint64_t)cells[row]);
        compress(self, &column, rows * sizeof *cells);
    } else {
        column.step = likely_step(cells, &column);
        if (!divide(self->codes, cells, &column)) {
            column.step = 1;
            divide(self->codes, cells, &column);
        }
        pack_codes(self, &column, column_id);
    }
    return column;
}

static void append_varint(codec *self, uint64_t value)
{
    uint8_t bytes[MAX_VARINT];
    YPROF_EXTEND(&self->out, bytes, (size_t)(put_varint(bytes, value) - bytes));
}

static void append_column(codec *self, packed_column column)
{
    const uint64_t header[HEADER_FIELDS] = {column.mode | (column.has_nil ? FLAG_NIL : 0),
                                            zigzag((uint64_t)column.range.min),
                                            zigzag(span_of(&column)), column.step, column.size};
    for (size_t field = 0; field < HEADER_FIELDS; field++)
        append_varint(self, header[field]);
    YPROF_EXTEND(&self->out, column.data, column.size);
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
        append_column(self, pack(self, rows_column(rows, column), rows->count,
                                 key.stream * MAX_COLUMNS + column));
    return seal(self, key);
}

yprof_chunk codec_encode_version(codec *self, uint32_t version)
{
    const uint32_t stored = htole32(version);
    YPROF_RESIZE(&self->out, CHECKSUM_SIZE);
    YPROF_EXTEND(&self->out, &stored, sizeof stored);
    return seal(self, (yprof_key){STREAM_ROOT, CHUNK_VERSION});
}
