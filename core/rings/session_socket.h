/* The socket through which each new image joins the session. */
#ifndef CORE_RINGS_SESSION_SOCKET_H
#define CORE_RINGS_SESSION_SOCKET_H

#include <yprof/error.h>

#include "protocol/handshake.h"

/* An unbound socket that never blocks, or -1. */
int session_socket_new(void);
/* Gives it a name for SESSION_VARIABLE. If it is -1, this fails for the cause in errno. */
bool session_socket_listen(int listener, char name[MAX_SESSION_NAME], yprof_error *error);

/* The pid at the other end of a connection, or 0. */
pid_t session_socket_peer(int connection);

bool session_socket_receive(int connection, handshake_request *request);
/* With up to FILE_COUNT files. */
bool session_socket_reply(int connection, const int *files, size_t count);

#endif
