/* The `client` source: turns the messages of yprof/client.h into rows and heap events. A function
 * that handles a message returns false if no correct program can have sent it. */
#ifndef CLIENT_CLIENT_H
#define CLIENT_CLIENT_H

#include <yprof/client/messages.h>
#include <yprof/plugin.h>
#include <yprof/support/intern.h>

#include "tables.h"

/* The `origin` of its frames and passes. */
#define CLIENT_ORIGIN "client"

/* What the program left out is nil or "". */
typedef struct message {
    const yprof_record *record;
    yprof_message_kind kind;
    int64_t values[YPROF_MESSAGE_VALUES];
    const char *texts[YPROF_MESSAGE_TEXTS];
} message;

/* What one process image has open. */
typedef struct client_image {
    int64_t frames_begun;
    yprof_map frames;                     /* by profiler */
    yprof_map spans;                      /* by thread */
    yprof_map pool_scopes;                /* by the pool's address; numbered from 1 */
    YPROF_ARRAY(yprof_heap *) pool_heaps; /* by scope - 1; NULL after a release */
} client_image;

typedef struct client_source {
    const yprof_host *host;
    YPROF_ARRAY(client_image) images; /* by id */
    int64_t spans_begun, marks_made;

    yprof_table *tables[TABLE_COUNT];
    YPROF_ARRAY(yprof_column) frame_columns; /* frame_row, then the attributes */
    yprof_interner column_names;
    yprof_map attribute_columns; /* by name and type: a column + 1 */

    bool failed;
    yprof_error failure;
} client_source;

/* A string cell; nil for "". */
yprof_cell text_cell(const client_source *self, const char *text);
/* Declares the table when it gets its first rows. */
void append_rows(client_source *self, client_table table, const void *rows, size_t count);

/* The column of `frames` for an attribute, or 0 if the table can take no more. */
size_t attribute_column(client_source *self, const char *name, yprof_type type);
/* Declares `frames` as far as it is known. */
bool declare_frames(client_source *self, yprof_error *error);

bool frames_handle(client_source *self, client_image *image, const message *received);
void frames_end_all(client_source *self, client_image *image, int64_t time);
void frames_release(client_image *image);

void span_begin(client_source *self, client_image *image, const message *received);
void span_end(client_source *self, client_image *image, const message *received);
void spans_end_all(client_source *self, client_image *image, int64_t time);
void spans_release(client_image *image);

bool pools_handle(client_source *self, client_image *image, const message *received);
void pools_release(client_image *image);

#endif
