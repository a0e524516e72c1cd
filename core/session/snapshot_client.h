/* `yprof snapshot`. */
#ifndef CORE_SESSION_SNAPSHOT_CLIENT_H
#define CORE_SESSION_SNAPSHOT_CLIENT_H

/* Asks the host that writes this store, prints its answer, and returns the exit status. */
int snapshot_ask(const char *store_path);

#endif
