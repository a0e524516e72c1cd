/* Servers on loopback that a test starts itself. They end when the test does. */
#ifndef TESTS_CLICKHOUSE_SERVERS_H
#define TESTS_CLICKHOUSE_SERVERS_H

#include <sys/types.h>

#include "support/shell.h"

#define PASSWORD "pa55-w0rd-0f-the-test"

typedef struct server {
    pid_t pid;
    int port; /* HTTP */
    int native_port;
} server;

/* Real servers with the shipped schema: one alone, or shards behind Distributed tables. Skips the
 * test if ClickHouse is not installed. Sets the credentials that the sink needs for them. */
void start_cluster(server *shards, int count);
void start_shard(server *shard);
/* With SIGKILL. */
void kill_server(server *self);

/* One of the modes of mock.py. */
server start_mock(const char *mode, int upstream_port);
/* A port that refuses connections, and that nothing else can take. */
int closed_port(void);

/* The answer, as tab-separated lines. */
YPROF_PRINTF(2) const char *sql(const server *self, const char *format, ...);
int64_t sql_int(const server *self, const char *query);
/* Waits until the query answers 1. */
void await_sql(const server *self, const char *query);

/* Runs a command in the background. */
YPROF_PRINTF(1) pid_t start_job(const char *format, ...);
/* Fails the test unless it succeeds, showing the files *.err. */
void finish_job(pid_t job);
/* Waits until the command succeeds. */
void await_shell(const char *command);

#endif
