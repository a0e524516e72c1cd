/* Where a new store goes, and what becomes of it. */
#ifndef CORE_SESSION_STORE_PLACE_H
#define CORE_SESSION_STORE_PLACE_H

#include "session/session.h"

typedef enum store_fate {
    STORE_UNUSED, /* never created, or temporary and no longer needed */
    STORE_EMPTY,  /* created, but recording never began */
    STORE_KEPT,
} store_fate;

typedef struct store_place {
    char *path;
    char *temporary_folder;
    bool chosen; /* by the host, so the user does not know it */
    store_fate fate;
} store_place;

/* Sets the store's `path`, unless the user has. */
bool store_place_choose(store_place *self, session *running, yprof_error *error);
/* After the store is closed: removes it, or says where it is. */
void store_place_leave(store_place *self, bool quiet);

#endif
