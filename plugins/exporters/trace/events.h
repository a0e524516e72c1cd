/* The text of trace events, and the tracks that they lie on. */
#ifndef PLUGINS_TRACE_EVENTS_H
#define PLUGINS_TRACE_EVENTS_H

#include <yprof/support/intern.h>
#include <yprof/support/json.h>

typedef struct lane {
    int64_t busy_until;
    uint32_t next; /* the track's next lane, or 0 */
} lane;

/* Set `out`, and leave the rest zeroed. */
typedef struct event_writer {
    FILE *out;
    yprof_buffer text; /* not yet written */
    uint64_t events;
    bool failed;
    yprof_interner lane_names;
    YPROF_ARRAY(lane) lanes;

    /* Most events are on the thread and the track of the one before. */
    char phase;
    int64_t pid, tid;
    yprof_buffer head; /* the text of those three */
    yprof_buffer key;  /* the pid and name of `key_lane` */
    uint32_t key_lane;
} event_writer;

#define APPEND_LITERAL(buffer, literal) YPROF_EXTEND(buffer, "" literal, sizeof(literal) - 1)

/* The caller appends the other members, and the closing brace. */
void events_begin(event_writer *self, char phase, const char *name, int64_t pid, int64_t tid);
/* The member `ts`, and `dur` unless that is nil. */
void events_add_times(event_writer *self, int64_t time, yprof_cell duration);
/* `of` is "process_name" or "thread_name". */
void events_name(event_writer *self, const char *of, int64_t pid, int64_t tid, const char *name);

/* Finds a lane of the track that is free from `*start` to `end`, and returns its thread id, or nil
 * if all are busy. It may move the start a little later. */
int64_t events_claim_lane(event_writer *self, int64_t pid, const char *track, int64_t *start,
                          int64_t end);

/* Writes what is left, and frees the rest. */
void events_close(event_writer *self);

#endif
