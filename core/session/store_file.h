/* Where a new store goes, and what becomes of it. */
#ifndef CORE_SESSION_STORE_FILE_H
#define CORE_SESSION_STORE_FILE_H

#include "session/session.h"
#include "session/temporary_folder.h"

typedef enum store_state {
    STORE_UNUSED, /* never created, or temporary and no longer needed */
    STORE_EMPTY,  /* created, but recording never began */
    STORE_KEPT,
    STORE_FAILED,     /* kept, and the user has been told why recording failed */
    STORE_UNREADABLE, /* the same, and that it does not open */
} store_state;

typedef struct store_file {
    char *path;
    temporary_folder temporary;
    bool chosen; /* by the host, so the user does not know it */
    store_state state;
    int fd; /* follows the file if it is moved */
    off_t first_size;
} store_file;

/* Sets the store's `path`, unless the user has. */
bool store_file_choose(store_file *self, session *running, yprof_error *error);
bool store_file_create(store_file *self, session *running, yprof_error *error);
/* After a recording that began, while the store is still open. */
void store_file_keep(store_file *self, const session *running, bool failed);
/* After the store is closed: removes it, or says where it is. */
void store_file_close(store_file *self, bool quiet);

#endif
