/* Rows on their way to the server: encoded as RowBinary, compressed, and queued in parcels. Values
 * only ever go into a parcel's body, each after its length, so none can be read as SQL. */
#ifndef CLICKHOUSE_OUTBOX_H
#define CLICKHOUSE_OUTBOX_H

#include <yprof/support/text.h>
#include <zlib.h>

/* A table of schema.sql, and the columns that follow those of the stamp. */
typedef struct remote_table {
    const char *name;
    const char *columns;
} remote_table;

#define STAMP_COLUMNS "time,service,version,host,run,sequence,uptime,ended"

/* What every row starts with: who sends it, and for which interval. */
typedef struct stamp {
    uint32_t time;
    const char *service, *version, *host;
    uint64_t run, sequence;
    double uptime;
    bool ended;
} stamp;

typedef struct parcel {
    const remote_table *table;
    yprof_buffer body; /* gzip */
    uint64_t rows;
} parcel;

/* A zeroed one is empty. */
typedef struct outbox {
    YPROF_ARRAY(parcel) queue; /* oldest first */
    size_t bytes;              /* that the queue takes */
    uint64_t rows;             /* in the queue and the open parcel */
    parcel open;
    z_stream gzip;
    yprof_buffer stamp, pending, plain;
} outbox;

/* For the rows from now on. */
void outbox_stamp(outbox *self, const stamp *next);
/* Starts a row; the calls below add its other columns in order. */
void outbox_row(outbox *self, const remote_table *table);
/* An Int64 or a UInt64. */
void outbox_int(outbox *self, int64_t value);
void outbox_text(outbox *self, const char *text);
/* An array, whose items follow. */
void outbox_length(outbox *self, size_t length);

/* Moves the open parcel, if there is one, to the queue. */
void outbox_seal(outbox *self);
void outbox_remove_oldest(outbox *self);
void outbox_release(outbox *self);

#endif
