/* `yprof snapshot`: the command's side, and that of the host which it asks. They meet at an
 * abstract socket that is named after the store's inode, so any path to the store will do. */
#ifndef CORE_SESSION_SNAPSHOT_REQUESTS_H
#define CORE_SESSION_SNAPSHOT_REQUESTS_H

#include <sys/un.h>
#include <yprof/support/text.h>

#include "session/recording_state.h"

/* The host answers in lines, each of which starts with one of these. */
enum {
    LINE_ACCEPTED = 'a',
    LINE_TAKEN = 't',
    LINE_FAILED = 'f', /* for one process */
    LINE_REFUSED = 'r',
    LINE_COMMITTED = 'c',
};

/* Returns the address's length, or 0 with errno. */
socklen_t snapshot_address(struct sockaddr_un *address, const char *store_path);
/* The user at the other end, or -1. */
uid_t peer_user(int connection);

typedef struct snapshot_server {
    snapshot_request request; /* of the first client */
    recording *recording;
    int socket; /* -1 unless it listens */
    uv_poll_t poll;
    uv_timer_t timer;
    YPROF_ARRAY(int) clients;
    bool serving;
    yprof_buffer answer;
    uint64_t taken_at;
} snapshot_server;

/* Before the program starts. */
void snapshot_server_open(snapshot_server *self, recording *served);
/* After recording_finish, if recording began. It may be called again. Run the loop afterwards. */
void snapshot_server_close(snapshot_server *self);

#endif
