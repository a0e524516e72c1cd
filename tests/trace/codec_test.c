#include "support/random.h"
#include "support/shell.h"
#include "trace/codec.h"
#include "trace/write/costs.h"

enum { SHAPES = 16 };

static yprof_cell cell_of_shape(size_t shape, size_t row, uint64_t *seed)
{
    const yprof_cell small = (yprof_cell)random_below(seed, 1000);
    switch (shape) {
    case 0:
        return 42;
    case 1:
        return YPROF_NIL;
    case 2:
        return small < 300 ? YPROF_NIL : 7;
    case 3:
        return (yprof_cell)row * 3000 + small / 500 * 1000;
    case 4:
        return (yprof_cell)row * 1000 + (row == 1234); /* one cell breaks the common step */
    case 5:
        return (yprof_cell)random_bits(seed);
    case 6:
        return small % 3 == 0 ? INT64_MAX : small % 3 == 1 ? INT64_MIN + 1 : YPROF_NIL;
    case 7:
        return small < 100 ? YPROF_NIL : -small * 48;
    case 8: /* these two take a fixed number of bits: 23, and the most that there can be */
        return (yprof_cell)random_below(seed, 8000000) * 32;
    case 9:
        return small == 0 ? YPROF_NIL
               : row < 2  ? (yprof_cell)row * ((INT64_C(1) << 56) - 1)
                          : (yprof_cell)(random_bits(seed) >> 8);
    case 10: /* these two never fall: one mostly stands still, and one leaps over whole words */
        return (yprof_cell)(row / 9) * 1000 - 5000;
    case 11:
        return (yprof_cell)(row + row / 100 * 300);
    case 12: /* it falls once */
        return (yprof_cell)row - (row == 4000 ? 2 : 0);
    case 13: /* varints of every length, which compress */
        return (INT64_C(1) << row % 56) + (yprof_cell)(row % 3);
    case 14: /* differences of 57 bits */
        return row % 2 ? (INT64_C(1) << 56) - 1 : (yprof_cell)(row % 7);
    default:
        return INT64_C(0x7f0000000000) + small * 16;
    }
}

static yprof_cell *make_rows(size_t rows, uint64_t *seed)
{
    yprof_cell *cells = YPROF_NEW(yprof_cell, rows * SHAPES);
    for (size_t at = 0; at < rows * SHAPES; at++)
        cells[at] = cell_of_shape(at / rows, at % rows, seed);
    return cells;
}

static bool within_range(const packed_column *column, const yprof_cell *cells)
{
    for (size_t row = 0; row < column->rows; row++)
        if (cells[row] == YPROF_NIL
                ? !column->has_nil
                : cells[row] < column->range.min || cells[row] > column->range.max)
            return false;
    return true;
}

Test(codec, every_shape_of_column_comes_back)
{
    static const size_t lengths[] = {1, 2, 47, 65, 5000, 5001, CHUNK_ROWS, CHUNK_ROWS};
    static yprof_cell decoded[CHUNK_ROWS];
    codec *coder = codec_new();
    uint64_t seed = 1;
    for (size_t i = 0; i < YPROF_COUNT(lengths); i++) {
        yprof_cell *cells = make_rows(lengths[i], &seed);
        const yprof_chunk chunk = codec_encode(
            coder, (yprof_key){3, 4}, &(row_buffer){cells, SHAPES, lengths[i], lengths[i]});
        cr_assert(codec_verify(&chunk));
        for (size_t column = 0; column <= SHAPES; column++) {
            packed_column packed;
            cr_assert(codec_find(&chunk, column, &packed) && codec_decode(coder, &packed, decoded));
            cr_assert(packed.rows == lengths[i] && within_range(&packed, decoded));
            size_t wrong = 0;
            for (size_t row = 0; row < lengths[i]; row++)
                wrong += decoded[row] !=
                         (column < SHAPES ? cells[column * lengths[i] + row] : YPROF_NIL);
            cr_assert(wrong == 0, "column %zu of %zu rows", column, lengths[i]);
        }
        free(cells);
    }
    codec_free(coder);
}

Test(codec, no_shape_outgrows_the_space_that_is_reserved_for_it)
{
    uint64_t seed = 4;
    codec *coder = codec_new();
    for (size_t rows = 1; rows <= CHUNK_ROWS; rows *= 2) {
        yprof_cell *cells = make_rows(rows, &seed);
        for (size_t shape = 0; shape < SHAPES; shape++) {
            const row_buffer column = {cells + shape * rows, 1, rows, rows};
            cr_assert_leq(codec_encode(coder, (yprof_key){0}, &column).size,
                          block_cost(rows, 1) - rows);
        }
        free(cells);
    }
    codec_free(coder);
}

Test(codec, a_column_is_compressed_again_once_that_pays)
{
    static yprof_cell cells[CHUNK_ROWS];
    const row_buffer column = {cells, 1, CHUNK_ROWS, CHUNK_ROWS};
    codec *coder = codec_new();
    uint64_t seed = 5;
    for (size_t row = 0; row < CHUNK_ROWS; row++)
        cells[row] = (yprof_cell)random_below(&seed, 256);
    cr_assert_lt(codec_encode(coder, (yprof_key){3}, &column).size, CHUNK_ROWS + 100);
    cells[7] = INT64_C(1) << 40;
    cr_assert_lt(codec_encode(coder, (yprof_key){3}, &column).size, CHUNK_ROWS * 3 / 2);
    cells[7] = 0;
    codec_encode(coder, (yprof_key){3}, &column);

    for (size_t row = 0; row < CHUNK_ROWS; row++)
        cells[row] = (yprof_cell)(row * 37 % 256);
    cr_assert_lt(codec_encode(coder, (yprof_key){4}, &column).size, 1000);
    size_t size = 0;
    for (int chunk = 0; chunk < 16; chunk++)
        size = codec_encode(coder, (yprof_key){3}, &column).size;
    cr_assert_lt(size, 1000);
    codec_free(coder);
}

Test(codec, damage_fails_the_checksum_and_never_escapes_the_range)
{
    static yprof_cell decoded[CHUNK_ROWS];
    codec *coder = codec_new();
    uint64_t seed = 2;
    for (int round = 0; round < 3000; round++) {
        const size_t rows = 1 + random_below(&seed, 200);
        yprof_cell *cells = make_rows(rows, &seed);
        yprof_chunk chunk =
            codec_encode(coder, (yprof_key){3, 4}, &(row_buffer){cells, SHAPES, rows, rows});
        if (round % 4 == 0)
            chunk.size = random_below(&seed, chunk.size);
        uint8_t *bytes = memcpy(YPROF_NEW(uint8_t, chunk.size), chunk.data, chunk.size);
        chunk.data = bytes;
        if (round % 4 != 0)
            bytes[random_below(&seed, chunk.size)] ^= 1 + random_below(&seed, 255);
        bool sound = !codec_verify(&chunk);
        for (size_t column = 0; column < SHAPES; column++) {
            packed_column packed;
            if (codec_find(&chunk, column, &packed) && codec_decode(coder, &packed, decoded))
                sound &= within_range(&packed, decoded);
        }
        cr_assert(sound, "round %d", round);
        free(bytes);
        free(cells);
    }
    codec_free(coder);
}

Test(codec, a_chunk_under_another_key_fails_the_checksum)
{
    codec *coder = codec_new();
    yprof_chunk chunk =
        codec_encode(coder, (yprof_key){3, 4}, &(row_buffer){(yprof_cell[]){1, 2}, 1, 2, 2});
    chunk.key.index++;
    cr_assert(!codec_verify(&chunk));
    codec_free(coder);
}
