/* One INSERT at a time over ClickHouse's HTTP interface, with libcurl on the host's loop. No error
 * from here quotes the address, the credentials or the server's own words, which may repeat them.
 */
#ifndef CLICKHOUSE_HTTP_H
#define CLICKHOUSE_HTTP_H

#include <yprof/host.h>

#include "send_queue.h"

typedef struct http http;

typedef struct http_settings {
    const char *url;
    const char *database;
    const char *ca_file;
    int64_t timeout;
} http_settings;

typedef enum http_state { HTTP_IDLE, HTTP_BUSY, HTTP_STORED, HTTP_FAILED } http_state;

/* The host calls `ready` for the sockets, which passes that on to http_ready. */
http *http_open(const yprof_host *host, const http_settings *settings, yprof_ready_fn *ready,
                yprof_error *error);
/* While idle. The body must stay until the request has ended. */
void http_insert(http *self, const insert_batch *rows);
void http_ready(http *self, int fd, int events);
/* Waits for the sockets itself, for use once the loop has stopped. */
void http_wait(http *self, int milliseconds);
/* Call it every few milliseconds while busy. It gives each request's outcome once. */
http_state http_check(http *self, yprof_error *failure);
void http_close(http *self);

#endif
