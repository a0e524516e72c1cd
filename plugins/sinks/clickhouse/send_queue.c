#include "send_queue.h"

#include <endian.h>
#include <yprof/model.h>

enum {
    /* Below the 1 MiB that proxies commonly accept, and still many thousands of rows. */
    MAX_BODY = 512 << 10,
    COMPRESS_EVERY = 64 << 10,
    GZIP_WINDOW = 16 + MAX_WBITS,
    GZIP_MEMORY = 8,
};

static void put_number(send_queue *self, uint64_t value, size_t size)
{
    const uint64_t bytes = htole64(value);
    YPROF_EXTEND(&self->pending, (const char *)&bytes, size);
}

void send_queue_int(send_queue *self, int64_t value)
{
    put_number(self, (uint64_t)value, sizeof value);
}

void send_queue_length(send_queue *self, size_t length)
{
    for (; length >= 0x80; length >>= 7)
        put_number(self, length | 0x80, 1);
    put_number(self, length, 1);
}

void send_queue_text(send_queue *self, const char *text)
{
    self->plain.count = 0;
    yprof_append_plain(&self->plain, text, "");
    send_queue_length(self, self->plain.count);
    YPROF_EXTEND(&self->pending, self->plain.items, self->plain.count);
}

void send_queue_set_header(send_queue *self, const row_header *next)
{
    const size_t start = self->pending.count;
    put_number(self, next->time, sizeof next->time);
    send_queue_text(self, next->service);
    send_queue_text(self, next->version);
    send_queue_text(self, next->host);
    send_queue_int(self, (int64_t)next->run);
    send_queue_int(self, (int64_t)next->sequence);
    send_queue_int(self, yprof_float_cell(next->uptime));
    put_number(self, next->ended, 1);
    self->header.count = 0;
    YPROF_EXTEND(&self->header, self->pending.items + start, self->pending.count - start);
    self->pending.count = start;
}

static void compress_pending(send_queue *self, int flush)
{
    yprof_buffer *body = &self->open.body;
    self->gzip.next_in = (Bytef *)self->pending.items;
    self->gzip.avail_in = (uInt)self->pending.count;
    do {
        YPROF_RESERVE(body, body->count + 1);
        self->gzip.next_out = (Bytef *)body->items + body->count;
        self->gzip.avail_out = (uInt)(body->capacity - body->count);
        deflate(&self->gzip, flush);
        body->count = body->capacity - self->gzip.avail_out;
    } while (self->gzip.avail_out == 0);
    self->pending.count = 0;
}

/* With this, setting zlib up cannot fail. */
static void *gzip_memory(void *context, unsigned count, unsigned size)
{
    (void)context;
    return yprof_zeroed(count, size);
}

void send_queue_row(send_queue *self, const remote_table *table)
{
    if (self->pending.count >= COMPRESS_EVERY)
        compress_pending(self, Z_NO_FLUSH);
    if (self->open.table != table || self->open.body.count >= MAX_BODY) {
        send_queue_close_batch(self);
        self->open.table = table;
        self->gzip = (z_stream){.zalloc = gzip_memory};
        deflateInit2(&self->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                     Z_DEFAULT_STRATEGY);
    }
    self->open.rows++;
    self->rows++;
    YPROF_EXTEND(&self->pending, self->header.items, self->header.count);
}

void send_queue_close_batch(send_queue *self)
{
    if (!self->open.table)
        return;
    compress_pending(self, Z_FINISH);
    deflateEnd(&self->gzip);
    self->bytes += sizeof(insert_batch) + self->open.body.capacity;
    YPROF_PUSH(&self->batches, self->open);
    self->open = (insert_batch){0};
}

void send_queue_remove_oldest(send_queue *self)
{
    insert_batch *oldest = self->batches.items;
    self->bytes -= sizeof(insert_batch) + oldest->body.capacity;
    self->rows -= oldest->rows;
    YPROF_RELEASE(&oldest->body);
    memmove(oldest, oldest + 1, --self->batches.count * sizeof(insert_batch));
}

void send_queue_release(send_queue *self)
{
    send_queue_close_batch(self);
    YPROF_EACH (each, &self->batches)
        YPROF_RELEASE(&each->body);
    YPROF_RELEASE(&self->batches);
    YPROF_RELEASE(&self->header);
    YPROF_RELEASE(&self->pending);
    YPROF_RELEASE(&self->plain);
}
