/* LMDB maps its file and trusts every page, so a damaged or truncated file makes it crash. */
#ifndef LMDB_GUARD_H
#define LMDB_GUARD_H

#include <lmdb.h>

/* Not a code of LMDB or of the system. */
enum { GUARD_CRASHED = -1 };

/* As mdb_env_create, for an environment whose failed assertions count as crashes. */
int guard_create_environment(MDB_env **environment);

/* Returns what `call` returns, or GUARD_CRASHED. A read transaction is still sound after a crash;
 * a write transaction must not be touched again. Calls do not nest. */
int guard_call(int (*call)(void *context), void *context);

#endif
