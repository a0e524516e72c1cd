/* Where a new store goes, and what becomes of it. */
#ifndef CORE_SESSION_STORE_FILE_H
#define CORE_SESSION_STORE_FILE_H

#include "session/session.h"

typedef enum store_state {
    STORE_UNUSED, /* never created, or temporary and no longer needed */
    STORE_EMPTY,  /* created, but recording never began */
    STORE_KEPT,
} store_state;

typedef struct store_file {
    char *path;
    char *temporary_folder;
    bool chosen; /* by the host, so the user does not know it */
    store_state state;
} store_file;

/* Sets the store's `path`, unless the user has. */
bool store_file_choose(store_file *self, session *running, yprof_error *error);
/* After the store is closed: removes it, or says where it is. */
void store_file_close(store_file *self, bool quiet);

#endif
