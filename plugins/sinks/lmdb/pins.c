#include "pins.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

enum {
    /* The writer locks byte 0, and a reader of commit N byte 1 + N. */
    WRITER_BYTE = 0,
    REQUEST_BYTES = 1,
    /* Where the file has the number of the oldest commit that may be read, in a part of the first
     * page that LMDB does not use. A lock would not outlast the writer, as a reader may. */
    OLDEST_OFFSET = 2048,
    MAX_PINS = 100, /* of the 126 slots in LMDB's lock file */
};

static int set_lock(int fd, short type, uint64_t start, uint64_t length)
{
    struct flock range = {.l_type = type, .l_start = (off_t)start, .l_len = (off_t)length};
    return fcntl(fd, F_OFD_SETLK, &range) == 0 ? 0 : errno;
}

static bool is_locked(int fd, uint64_t start, uint64_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)start, .l_len = (off_t)length};
    return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

writer_kind pins_writer(int fd)
{
    /* A lock on the whole file is someone else's, or a flock on NFS. */
    struct flock range = {.l_type = F_RDLCK, .l_start = WRITER_BYTE, .l_len = 1};
    if (fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type == F_WRLCK && range.l_len == 1)
        return WRITER_PINNING;
    if (flock(fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? WRITER_NOT_PINNING : WRITER_NONE;
    flock(fd, LOCK_UN);
    return WRITER_NONE;
}

int pins_request(int fd, uint64_t commit)
{
    set_lock(fd, F_UNLCK, REQUEST_BYTES, 0);
    return set_lock(fd, F_RDLCK, REQUEST_BYTES + commit, 1);
}

bool pins_revoked(int fd, uint64_t commit)
{
    uint64_t oldest = 0;
    return pread(fd, &oldest, sizeof oldest, OLDEST_OFFSET) == sizeof oldest && commit < oldest;
}

int pins_open(pins *self, int fd)
{
    self->fd = fd;
    return set_lock(fd, F_WRLCK, WRITER_BYTE, 1);
}

int pins_update(pins *self, MDB_env *environment, uint64_t unused, uint64_t allowance)
{
    MDB_txn *latest = NULL;
    int code = mdb_txn_begin(environment, NULL, MDB_RDONLY, &latest);
    if (code)
        return code;
    YPROF_PUSH(&self->held, {latest, unused});

    size_t kept = 0;
    for (size_t i = 0; i + 1 < self->held.count; i++) {
        const pin each = self->held.items[i];
        const uint64_t commit = mdb_txn_id(each.transaction);
        const uint64_t next = mdb_txn_id(self->held.items[i + 1].transaction);
        bool keep = commit < next && is_locked(self->fd, REQUEST_BYTES + commit, next - commit);
        if (keep && kept == 0 && unused > each.unused + allowance) {
            keep = false;
            if (pwrite(self->fd, &next, sizeof next, OLDEST_OFFSET) < 0)
                code = errno;
        }
        if (keep && kept < MAX_PINS)
            self->held.items[kept++] = each;
        else
            mdb_txn_abort(each.transaction);
    }
    self->held.items[kept++] = YPROF_LAST(&self->held);
    self->held.count = kept;
    return code;
}

void pins_close(pins *self)
{
    YPROF_EACH (each, &self->held)
        mdb_txn_abort(each->transaction);
    YPROF_RELEASE(&self->held);
}
