#include "trace/packing.h"
#include "trace/vectors.h"

/* Codes are decoded this many at a time, in steps that are each simple enough for vectors. */
enum { TILE = 1024, BLOCK = 64 };

#define HIGH_BITS UINT64_C(0x8080808080808080)

static inline uint64_t word_at(const uint8_t *in)
{
    uint64_t word = 0;
    memcpy(&word, in, sizeof word);
    return le64toh(word);
}

/* Reads at most MAX_VARINT bytes, and stops before `end`. */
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
        const uint64_t min = unzigzag(header[HEADER_MIN]);
        *found =
            (packed_column){.rows = rows,
                            .range = {(int64_t)min, (int64_t)(min + unzigzag(header[HEADER_SPAN]))},
                            .has_nil = header[HEADER_MODE] & FLAG_NIL,
                            .mode = header[HEADER_MODE] & ~(uint64_t)FLAG_NIL,
                            .step = header[HEADER_STEP],
                            .data = in,
                            .size = header[HEADER_SIZE]};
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

/* Turns codes into cells, in place. False if one stands for nothing. */
WIDE_VECTORS static bool scale(const packed_column *column, uint64_t *codes, size_t count)
{
    const uint64_t min = (uint64_t)column->range.min;
    const uint64_t step = column->step;
    const uint64_t top = span_of(column) / step;
    uint64_t highest = 0;
    for (size_t i = 0; i < count; i++) {
        highest = YPROF_MAX(highest, codes[i]);
        codes[i] = codes[i] > top ? (uint64_t)YPROF_NIL : min + codes[i] * step;
    }
    return highest <= top || column->has_nil;
}

/* Replaces each word by the varint that it starts with. False if one is longer than its word. */
WIDE_VECTORS static bool join_varints(uint64_t *words, size_t count)
{
    uint64_t unended = 0;
    for (size_t i = 0; i < count; i++) {
        const uint64_t ends = ~words[i] & HIGH_BITS;
        uint64_t bits = words[i] & (ends ^ (ends - 1)) & ~HIGH_BITS;
        bits = (bits & 0x007f007f007f007f) | (bits & 0x7f007f007f007f00) >> 1;
        bits = (bits & 0x00003fff00003fff) | (bits & 0x3fff00003fff0000) >> 2;
        words[i] = (bits & 0x000000000fffffff) | (bits & 0x0fffffff00000000) >> 4;
        unended |= ends == 0;
    }
    return !unended;
}

/* Reads varints a block of bytes at a time, without a branch for each. Returns how many: at most
 * `max`, and 0 near the end or where one is too long. */
WIDE_VECTORS static size_t read_blocks(const uint8_t **from, const uint8_t *end,
                                       uint64_t *restrict values, size_t max)
{
    const uint8_t *in = *from;
    size_t count = 0;
    bool all_short = true;
    while (count + BLOCK <= max && (size_t)(end - in) >= BLOCK + sizeof(uint64_t)) {
        uint64_t ends = 0; /* a bit for each byte that ends a varint */
        for (size_t at = 0; at < BLOCK; at += 8)
            ends |= (~word_at(in + at) & HIGH_BITS) * 0x0002040810204081 >> 56 << at;
        if (ends == 0)
            return 0;
        if (ends == UINT64_MAX) {
            for (size_t at = 0; at < BLOCK; at++)
                values[count + at] = in[at];
            count += BLOCK;
            in += BLOCK;
            continue;
        }
        all_short = false;
        const uint8_t *start = in;
        for (; ends; ends &= ends - 1) {
            values[count++] = word_at(in);
            in = start + __builtin_ctzll(ends) + 1;
        }
    }
    if (!all_short && !join_varints(values, count))
        return 0;
    *from = in;
    return count;
}

/* Returns the last sum. */
WIDE_VECTORS static uint64_t add_up(uint64_t *differences, size_t count, uint64_t sum)
{
    for (size_t i = 0; i < count; i++)
        differences[i] = unzigzag(differences[i]);
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        differences[i] = sum += differences[i];
    return sum;
}

static bool unpack_codes(const packed_column *column, const uint8_t *in, size_t size,
                         uint64_t *codes, bool delta)
{
    const uint8_t *end = in + size;
    uint64_t last = 0;
    for (size_t row = 0, count = 0; row < column->rows; row += count) {
        const size_t max = YPROF_MIN(column->rows - row, TILE);
        count = read_blocks(&in, end, codes + row, max);
        for (const bool one_by_one = count == 0; one_by_one && count < max; count++)
            if (!(in = get_varint(in, end, &codes[row + count])))
                return false;
        if (delta)
            last = add_up(codes + row, count, last);
        if (!scale(column, codes + row, count))
            return false;
    }
    return in == end;
}

WIDE_VECTORS static bool unpack_fixed_bits(codec *self, const packed_column *column,
                                           uint64_t *codes)
{
    if (span_of(column) >= WIDEST_SPAN || column->size != fixed_bits_size(column))
        return false;
    /* The copy can be read a whole word past its end. */
    const uint8_t *in = memcpy(self->plain, column->data, column->size);
    const size_t bits = bits_of(column);
    const uint64_t mask = (UINT64_C(1) << bits) - 1;
    for (size_t first = 0; first < column->rows; first += TILE) {
        const size_t end = YPROF_MIN(first + TILE, column->rows);
        for (size_t row = first; row < end; row++)
            codes[row] = word_at(in + row * bits / 8) >> row * bits % 8 & mask;
        if (!scale(column, codes + first, end - first))
            return false;
    }
    return true;
}

WIDE_VECTORS static bool unpack_unary(const packed_column *column, const uint8_t *in, size_t size,
                                      uint64_t *codes)
{
    if (span_of(column) >= WIDEST_SPAN || size != unary_size(column))
        return false;
    const size_t rows = column->rows;
    size_t row = 0;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = word_at(in + at);
        if ((size_t)__builtin_popcountll(word) > rows - row)
            return false;
        for (; word; word &= word - 1, row++)
            codes[row] = at * 8 + (uint64_t)__builtin_ctzll(word) - row;
    }
    return row == rows && codes[rows - 1] <= span_of(column) / column->step &&
           scale(column, codes, rows);
}

bool codec_decode(codec *self, const packed_column *column, yprof_cell *cells)
{
    uint64_t *codes = (uint64_t *)cells;
    if (column->mode & FLAG_FIXED_BITS)
        return unpack_fixed_bits(self, column, codes);
    const uint8_t *in = column->data;
    size_t size = column->size;
    if (column->mode & FLAG_COMPRESSED) {
        if (!self->decompressor)
            self->decompressor = yprof_allocated(ZSTD_createDCtx());
        size = ZSTD_decompressDCtx(self->decompressor, self->plain, MAX_PLAIN, in, size);
        in = self->plain;
        if (ZSTD_isError(size))
            return false;
    }
    if (column->mode & FLAG_UNARY)
        return unpack_unary(column, in, size, codes);
    switch (column->mode & MODE_MASK) {
    case MODE_PLAIN:
        return unpack_codes(column, in, size, codes, false);
    case MODE_DELTA:
        return unpack_codes(column, in, size, codes, true);
    case MODE_RAW:
        return unpack_raw(column, in, size, cells);
    default:
        fill_cells(cells, column->rows, column->has_nil ? YPROF_NIL : column->range.min);
        return true;
    }
}
