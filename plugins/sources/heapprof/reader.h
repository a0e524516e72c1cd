/* Streams the records of a heap-prof file, in file order and in constant memory. */
#ifndef HEAPPROF_READER_H
#define HEAPPROF_READER_H

#include "file.h"

typedef struct heapprof_record {
    uint32_t time; /* may step back at a collection or a resize */
    uint64_t offset;
} heapprof_record;

/* Live objects by context, and live bytes modulo 2^32 by type. Later entries are zero. */
typedef struct heapprof_checkpoint {
    const uint32_t *objects, *bytes;
    size_t contexts, types;
} heapprof_checkpoint;

/* Any callback may be NULL. An object is known by the offset of its allocation record. Contexts are
 * in the file's table, or if it has none, at most one more than any so far. */
typedef struct heapprof_visitor {
    void *self;
    void (*allocation)(void *self, heapprof_record record, uint32_t context);
    /* Each collection gives `collection`, `freed` from the newest object to the oldest, and
     * `collected`. It is not `whole` if the file ends inside it. */
    void (*collection)(void *self, heapprof_record record);
    void (*freed)(void *self, heapprof_record allocation, uint32_t context);
    void (*collected)(void *self, bool whole);
    void (*resize)(void *self, heapprof_record record, uint64_t heap_size);
    void (*checkpoint)(void *self, heapprof_record record, const heapprof_checkpoint *live);
} heapprof_visitor;

/* Where a reader is, and what came before. Restore an earlier one to read again from there. */
typedef struct heapprof_position {
    uint64_t offset;
    uint64_t collections, checkpoints; /* so far; a callback's own record counts */
    uint64_t heap_size;                /* 0 before the first resize */
    uint64_t events, resize_event; /* records of those three kinds so far, and at the last resize */
    uint64_t collection;           /* the offset of the one that it is inside, or 0 */
} heapprof_position;

typedef enum heapprof_stop {
    STOP_NONE,
    STOP_LATER, /* at a record after `until`; raise that to go on */
    STOP_END,
    STOP_CUT, /* the file has no end mark */
} heapprof_stop;

typedef struct heapprof_reader {
    const heapprof_file *file;
    heapprof_position at;
    int64_t until;
    heapprof_stop stop;

    size_t contexts;                         /* that are known */
    YPROF_ARRAY(heapprof_record) time_index; /* a record from each step, to unwrap offsets */
    YPROF_ARRAY(uint32_t) counts;
    char *buffer;
} heapprof_reader;

/* Starts at the last checkpoint before `from`, or else at the first record, and goes up to the
 * first record after `until`. Close it even if this fails. */
bool heapprof_start(heapprof_reader *self, const heapprof_file *file, int64_t from, int64_t until,
                    yprof_error *error);
/* Delivers the next few hundred kilobytes of records, and sets `stop`. */
bool heapprof_step(heapprof_reader *self, const heapprof_visitor *visitor, yprof_error *error);
void heapprof_finish(heapprof_reader *self);

#endif
