#include <xxhash.h>

#include "trace/packing.h"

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
    yprof_map_release(&self->history_of);
    YPROF_RELEASE(&self->histories);
    free(self);
}

uint64_t chunk_checksum(const yprof_chunk *chunk)
{
    const uint64_t seed = yprof_hash(chunk->key.stream + 1) + chunk->key.index;
    return htole64(XXH3_64bits_withSeed((const uint8_t *)chunk->data + CHECKSUM_SIZE,
                                        chunk->size - CHECKSUM_SIZE, seed));
}

bool codec_verify(const yprof_chunk *chunk)
{
    if (chunk->size < CHECKSUM_SIZE)
        return false;
    const uint64_t sum = chunk_checksum(chunk);
    return memcmp(chunk->data, &sum, sizeof sum) == 0;
}
