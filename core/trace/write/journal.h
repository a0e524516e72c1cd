/* Makes a small commit cheap: the new rows of all streams go into one chunk of the journal, and
 * the last chunks of the streams are stored again only now and then. */
#ifndef CORE_TRACE_WRITE_JOURNAL_H
#define CORE_TRACE_WRITE_JOURNAL_H

#include "trace/rows.h"
#include "trace/write/recorder.h"

typedef struct journal {
    bool removable; /* the store has `remove` */
    uint64_t chunks;
    /* The first chunks are never removed, if they hold rows that there was no space to store again.
     * `must_keep` extends that to all chunks up to the next commit. */
    uint64_t kept;
    bool must_keep;
    uint64_t open_cells; /* in pieces that wait for their chunk */
    uint64_t dead_cells; /* in pieces whose rows have since been stored in their own stream */
} journal;

/* Takes the rows. The key is their stream and the number of the first. */
void journal_add(recorder *self, yprof_key key, row_buffer rows);

/* False if a chunk under its own key might follow a gap, which only stores with `remove` allow. */
bool journal_allows_puts(const recorder *self);

/* Hands the unsaved rows of every stream to the writer. */
void journal_save_streams(recorder *self, bool last_commit);

#endif
