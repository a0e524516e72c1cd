#include "wire.h"

enum {
    VARINT = 0,
    SIZED = 2,
    MAX_VARINT_SIZE = 10,
    GZIP_WINDOW = MAX_WBITS + 16,
    MEMORY_LEVEL = 8
};

void wire_varint(yprof_buffer *message, uint64_t value)
{
    YPROF_RESERVE(message, message->count + MAX_VARINT_SIZE);
    for (; value >= 0x80; value >>= 7)
        message->items[message->count++] = (char)(value | 0x80);
    message->items[message->count++] = (char)value;
}

void wire_number(yprof_buffer *message, int field, uint64_t value)
{
    wire_varint(message, (uint64_t)field << 3 | VARINT);
    wire_varint(message, value);
}

void wire_nest(yprof_buffer *message, int field, yprof_buffer *content)
{
    wire_varint(message, (uint64_t)field << 3 | SIZED);
    wire_varint(message, content->count);
    YPROF_EXTEND(message, content->items, content->count);
    content->count = 0;
}

bool gzip_begin(z_stream *stream, yprof_error *error)
{
    const int status = deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                                    Z_DEFAULT_STRATEGY);
    return status == Z_OK || yprof_fail(error, "gzip: %s", zError(status));
}

void gzip_write(z_stream *stream, yprof_buffer *data, bool last, FILE *out)
{
    unsigned char packed[1 << 14];
    stream->next_in = (unsigned char *)data->items;
    stream->avail_in = (uInt)data->count;
    do {
        stream->next_out = packed;
        stream->avail_out = sizeof packed;
        deflate(stream, last ? Z_FINISH : Z_NO_FLUSH);
        fwrite(packed, 1, sizeof packed - stream->avail_out, out);
    } while (stream->avail_out == 0);
    data->count = 0;
    if (last)
        deflateEnd(stream);
}
