/* What the two ways to fill a store share: a program (record_program.c) and files (import_files.c).
 */
#ifndef CORE_SESSION_RECORDING_STATE_H
#define CORE_SESSION_RECORDING_STATE_H

#include "session/recording.h"

typedef struct recording {
    session *session;
    recording_outcome outcome;
    int failure_status;
    int64_t committed; /* when, on the trace's clock */
    bool stopping;     /* the store is full, or something failed */
    bool finished;     /* the store has its last commit */
} recording;

void record_program(recording *self);
void import_files(recording *self);

/* Nanoseconds since the recording began. */
int64_t recording_elapsed(const recording *self);
/* Says why, marks the trace incomplete and sets `stopping`. */
void recording_fail(recording *self, const yprof_error *error);
/* Calls `start` of every source and batch sink. */
bool recording_start(recording *self);
/* Between rounds of events: commits if that is due or `urgent`, and sets `stopping` if the store
 * can take no more. `time` is as for recorder_commit. */
void recording_checkpoint(recording *self, int64_t time, bool urgent);
/* Stops the plugins and completes the store, unless that is done. */
void recording_finish(recording *self, int64_t time);

/* Seconds that completing the store may take after an interrupt. */
enum { FINISH_GRACE_SECONDS = 10 };

#endif
