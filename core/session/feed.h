/* What the two ways to fill a store share: a program (feed_program.c) and files (feed_files.c). */
#ifndef CORE_SESSION_FEED_H
#define CORE_SESSION_FEED_H

#include "session/recording.h"

typedef struct feed {
    session *session;
    recording_outcome outcome;
    int failure_status;
    int64_t committed; /* when, on the trace's clock */
    bool stopping;     /* the store is full, or something failed */
    bool finished;     /* the store has its last commit */
} feed;

void feed_program(feed *self);
void feed_files(feed *self);

/* Nanoseconds since the recording began. */
int64_t feed_elapsed(const feed *self);
/* Says why, marks the trace incomplete and sets `stopping`. */
void feed_fail(feed *self, const yprof_error *error);
/* Calls `start` of every source and batch sink. */
bool feed_start(feed *self);
/* Between rounds of events: commits if that is due or `urgent`, and sets `stopping` if the store
 * can take no more. `time` is as for recorder_commit. */
void feed_tend(feed *self, int64_t time, bool urgent);
/* Stops the plugins and completes the store, unless that is done. */
void feed_finish(feed *self, int64_t time);

/* Seconds that completing the store may take after an interrupt. */
enum { FINISH_PATIENCE = 10 };

#endif
