/* The socket through which each new image joins the session. */
#ifndef CORE_RINGS_DOOR_H
#define CORE_RINGS_DOOR_H

#include <yprof/error.h>

#include "protocol/protocol.h"

/* A listening socket that never blocks, and its name for SESSION_VARIABLE; or -1. */
int door_open(char name[MAX_SESSION_NAME], yprof_error *error);

/* The pid at the other end of a connection, or 0. */
pid_t door_visitor(int connection);

bool door_take_greeting(int connection, greeting *hello);
/* With up to FILE_COUNT files. */
bool door_welcome(int connection, const int *files, size_t count);

#endif
