/* The part of the protocol buffer encoding that profiles use, written through gzip. */
#ifndef PLUGINS_PPROF_WIRE_H
#define PLUGINS_PPROF_WIRE_H

#include <yprof/support/text.h>
#include <zlib.h>

void wire_varint(yprof_buffer *message, uint64_t value);
void wire_number(yprof_buffer *message, int field, uint64_t value);
/* A string, a packed list or a message. Leaves `content` empty, for the next one. */
void wire_nest(yprof_buffer *message, int field, yprof_buffer *content);

bool gzip_begin(z_stream *stream, yprof_error *error);
/* Compresses `data` and leaves it empty. The `last` call ends the file and frees the stream. */
void gzip_write(z_stream *stream, yprof_buffer *data, bool last, FILE *out);

#endif
