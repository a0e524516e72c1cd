/* Writes the records of a window, or of the whole file, into the trace. */
#ifndef HEAPPROF_REPLAY_H
#define HEAPPROF_REPLAY_H

#include "already_live.h"
#include "survival.h"

enum { EVENT_BATCH = 256 };

typedef struct replay {
    import_tables *tables;
    const heapprof_reader *reader;
    const already_live *carried;
    size_t next_group;
    survival ages;

    yprof_heap *heap;
    uint32_t thread;
    int64_t time; /* the latest so far, so that it never steps back */

    /* Summed here, since the file's own totals wrap at 2 GiB. */
    uint64_t live_bytes, live_objects;
    uint64_t collection, bytes_before, objects_before;
    YPROF_ARRAY(uint64_t) type_bytes;

    size_t event_count;
    yprof_heap_event events[EVENT_BATCH];
} replay;

/* Begins the process at `time`, with the objects that are already live. The reader is at the
 * window's start. */
void replay_begin(replay *self, import_tables *tables, const heapprof_reader *reader,
                  const already_live *carried, const char *command, int64_t time);
heapprof_visitor replay_visitor(replay *self);
/* Applies the heap events that are buffered. */
void replay_flush(replay *self);
void replay_release(replay *self);

#endif
