#include "outbox.h"

#include <endian.h>
#include <yprof/model.h>

enum {
    /* Below the 1 MiB that proxies commonly accept, and still many thousands of rows. */
    LARGEST_BODY = 512 << 10,
    COMPRESS_EVERY = 64 << 10,
    GZIP_WINDOW = 16 + MAX_WBITS,
    GZIP_MEMORY = 8,
};

static void put_number(outbox *self, uint64_t value, size_t size)
{
    const uint64_t bytes = htole64(value);
    YPROF_EXTEND(&self->pending, (const char *)&bytes, size);
}

void outbox_int(outbox *self, int64_t value)
{
    put_number(self, (uint64_t)value, sizeof value);
}

void outbox_length(outbox *self, size_t length)
{
    for (; length >= 0x80; length >>= 7)
        put_number(self, length | 0x80, 1);
    put_number(self, length, 1);
}

void outbox_text(outbox *self, const char *text)
{
    self->plain.count = 0;
    yprof_append_plain(&self->plain, text, "");
    outbox_length(self, self->plain.count);
    YPROF_EXTEND(&self->pending, self->plain.items, self->plain.count);
}

void outbox_stamp(outbox *self, const stamp *next)
{
    const size_t start = self->pending.count;
    put_number(self, next->time, sizeof next->time);
    outbox_text(self, next->service);
    outbox_text(self, next->version);
    outbox_text(self, next->host);
    outbox_int(self, (int64_t)next->run);
    outbox_int(self, (int64_t)next->sequence);
    outbox_int(self, yprof_float_cell(next->uptime));
    put_number(self, next->ended, 1);
    self->stamp.count = 0;
    YPROF_EXTEND(&self->stamp, self->pending.items + start, self->pending.count - start);
    self->pending.count = start;
}

static void compress_pending(outbox *self, int flush)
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

void outbox_row(outbox *self, const remote_table *table)
{
    if (self->pending.count >= COMPRESS_EVERY)
        compress_pending(self, Z_NO_FLUSH);
    if (self->open.table != table || self->open.body.count >= LARGEST_BODY) {
        outbox_seal(self);
        self->open.table = table;
        self->gzip = (z_stream){.zalloc = gzip_memory};
        deflateInit2(&self->gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                     Z_DEFAULT_STRATEGY);
    }
    self->open.rows++;
    self->rows++;
    YPROF_EXTEND(&self->pending, self->stamp.items, self->stamp.count);
}

void outbox_seal(outbox *self)
{
    if (!self->open.table)
        return;
    compress_pending(self, Z_FINISH);
    deflateEnd(&self->gzip);
    self->bytes += sizeof(parcel) + self->open.body.capacity;
    YPROF_PUSH(&self->queue, self->open);
    self->open = (parcel){0};
}

void outbox_remove_oldest(outbox *self)
{
    parcel *oldest = self->queue.items;
    self->bytes -= sizeof(parcel) + oldest->body.capacity;
    self->rows -= oldest->rows;
    YPROF_RELEASE(&oldest->body);
    memmove(oldest, oldest + 1, --self->queue.count * sizeof(parcel));
}

void outbox_release(outbox *self)
{
    outbox_seal(self);
    YPROF_EACH (each, &self->queue)
        YPROF_RELEASE(&each->body);
    YPROF_RELEASE(&self->queue);
    YPROF_RELEASE(&self->stamp);
    YPROF_RELEASE(&self->pending);
    YPROF_RELEASE(&self->plain);
}
