/* Rows on their way to the server: encoded as RowBinary, compressed, and queued in batches. Values
 * only ever go into a batch's body, each after its length, so none can be read as SQL. */
#ifndef CLICKHOUSE_SEND_QUEUE_H
#define CLICKHOUSE_SEND_QUEUE_H

#include <yprof/support/text.h>
#include <zlib.h>

/* A table of schema.sql, and the columns that follow those of the header. */
typedef struct remote_table {
    const char *name;
    const char *columns;
} remote_table;

#define HEADER_COLUMNS "time,service,version,host,run,sequence,uptime,ended"

/* What every row starts with: who sends it, and for which interval. */
typedef struct row_header {
    uint32_t time;
    const char *service, *version, *host;
    uint64_t run, sequence;
    double uptime;
    bool ended;
} row_header;

typedef struct insert_batch {
    const remote_table *table;
    yprof_buffer body; /* gzip */
    uint64_t rows;
} insert_batch;

/* A zeroed one is empty. */
typedef struct send_queue {
    YPROF_ARRAY(insert_batch) batches; /* oldest first */
    size_t bytes;                      /* that the queue takes */
    uint64_t rows;                     /* in the queue and the open batch */
    insert_batch open;
    z_stream gzip;
    yprof_buffer header, pending, plain;
} send_queue;

/* For the rows from now on. */
void send_queue_set_header(send_queue *self, const row_header *next);
/* Starts a row; the calls below add its other columns in order. */
void send_queue_row(send_queue *self, const remote_table *table);
/* An Int64 or a UInt64. */
void send_queue_int(send_queue *self, int64_t value);
void send_queue_text(send_queue *self, const char *text);
/* An array, whose items follow. */
void send_queue_length(send_queue *self, size_t length);

/* Moves the open batch, if there is one, to the queue. */
void send_queue_close_batch(send_queue *self);
void send_queue_remove_oldest(send_queue *self);
void send_queue_release(send_queue *self);

#endif
