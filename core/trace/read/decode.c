#include "trace/packing.h"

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

static bool unpack_fixed_bits(codec *self, const packed_column *column, yprof_cell *cells)
{
    if (span_of(column) >= WIDEST_SPAN || column->size != fixed_bits_size(column))
        return false;
    /* The copy can be read a whole word past its end. */
    const uint8_t *in = memcpy(self->plain, column->data, column->size);
    const uint64_t min = (uint64_t)column->range.min;
    const uint64_t step = column->step;
    const uint64_t top = span_of(column) / step;
    const size_t bits = bits_of(column);
    const size_t rows = column->rows;
    bool any_nil = false;
    for (size_t row = 0; row < rows; row++) {
        uint64_t word = 0;
        memcpy(&word, in + row * bits / 8, sizeof word);
        const uint64_t code = le64toh(word) >> row * bits % 8 & ((UINT64_C(1) << bits) - 1);
        any_nil |= code > top;
        cells[row] = code > top ? YPROF_NIL : (yprof_cell)(min + code * step);
    }
    return column->has_nil || !any_nil;
}

static bool unpack_unary(const packed_column *column, const uint8_t *in, size_t size,
                         yprof_cell *cells)
{
    if (span_of(column) >= WIDEST_SPAN || size != unary_size(column))
        return false;
    const uint64_t min = (uint64_t)column->range.min;
    const uint64_t step = column->step;
    const size_t rows = column->rows;
    size_t row = 0;
    uint64_t code = 0;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, in + at, sizeof word);
        for (word = le64toh(word); word; word &= word - 1, row++) {
            if (row == rows)
                return false;
            code = at * 8 + (uint64_t)__builtin_ctzll(word) - row;
            cells[row] = (yprof_cell)(min + code * step);
        }
    }
    return row == rows && code <= span_of(column) / step;
}

bool codec_decode(codec *self, const packed_column *column, yprof_cell *cells)
{
    if (column->mode & FLAG_FIXED_BITS)
        return unpack_fixed_bits(self, column, cells);
    const uint8_t *in = column->data;
    size_t size = column->size;
    if (column->mode & FLAG_COMPRESSED) {
        if (!self->decompressor)
            self->decompressor = ZSTD_createDCtx();
        size = ZSTD_decompressDCtx(self->decompressor, self->plain, MAX_PLAIN, in, size);
        in = self->plain;
        if (ZSTD_isError(size))
            return false;
    }
    if (column->mode & FLAG_UNARY)
        return unpack_unary(column, in, size, cells);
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
