/* Decodes any bytes as a chunk, past its checksum. */
#include "trace/codec.h"

enum { COLUMNS = 4 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static yprof_cell cells[CHUNK_ROWS];
    static yprof_cell again[CHUNK_ROWS];
    static codec *coder;
    if (!coder)
        coder = codec_new();

    const yprof_chunk chunk = {.data = data, .size = size};
    for (size_t column = 0; column < COLUMNS; column++) {
        packed_column packed;
        if (!codec_find(&chunk, column, &packed) || !codec_decode(coder, &packed, cells))
            continue;
        /* Whatever decodes must also survive a round trip. */
        const yprof_chunk encoded =
            codec_encode(coder, chunk.key, &(row_buffer){cells, 1, packed.rows, packed.rows});
        if (!codec_find(&encoded, 0, &packed) || !codec_decode(coder, &packed, again) ||
            memcmp(cells, again, packed.rows * sizeof *cells) != 0)
            abort();
    }
    return 0;
}
