/* Keeps the pages of a commit from being reused while someone reads it.
 *
 * LMDB spares what the read transactions in its lock file can see. But a reader may be unable to
 * find or write that file, and its slots go by pid, which fails across namespaces, after a kill and
 * for two readers in one process. So the writer holds those transactions, the pins, for its
 * readers. A reader asks for one by locking a byte of the store itself, which needs only read
 * access and ends with its descriptor. */
#ifndef LMDB_PINS_H
#define LMDB_PINS_H

#include <lmdb.h>
#include <stdint.h>
#include <yprof/support/array.h>

/* ---- For readers. Each needs a descriptor from an `open` of its own. ---- */

typedef enum writer_kind {
    WRITER_NONE,
    WRITER_PINNING,
    WRITER_NOT_PINNING, /* yprof 0.1.0 */
} writer_kind;

writer_kind pins_writer(int fd);
/* Replaces any earlier request. It is granted if `commit` is still the last one afterwards.
 * Returns 0 or an errno. */
int pins_request(int fd, uint64_t commit);
/* If not, all that was read from `commit` before this call is right. */
bool pins_revoked(int fd, uint64_t commit);

/* ---- For the writer ---- */

typedef struct pin {
    MDB_txn *transaction;
    uint64_t unused; /* bytes of the file, at that commit */
} pin;

typedef struct pins {
    int fd;
    YPROF_ARRAY(pin) held; /* by commit; each also serves requests up to the next */
} pins;

/* Marks the store as being written, until `fd` is closed. Returns 0 or an errno. */
int pins_open(pins *self, int fd);
/* Before each write transaction: pins the last commit, and drops the pins that nobody asks for or
 * that have left more than `allowance` bytes unused. Returns an LMDB code. */
int pins_update(pins *self, MDB_env *environment, uint64_t unused, uint64_t allowance);
void pins_close(pins *self);

#endif
