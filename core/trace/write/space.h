/* Keeps a recording within its store. Whatever is added reserves its worst-case size first, so all
 * that the recorder holds can always be committed. Near the limit it commits early, which turns
 * the worst case into the true size, and so most of the space gets used. */
#ifndef CORE_TRACE_WRITE_SPACE_H
#define CORE_TRACE_WRITE_SPACE_H

#include "trace/write/costs.h"
#include "trace/write/recorder.h"

typedef struct space {
    int64_t credit;   /* bytes that can be reserved without measuring again */
    int64_t granted;  /* the credit after the last measurement */
    int64_t spare;    /* bytes beyond that credit, for writes that could be left out */
    bool exact;       /* `spare` was measured with the writer idle */
    int64_t initial;  /* the store's free space at the start */
    int64_t overhead; /* what the streams can add to a commit, apart from their rows */
    bool unsaved;     /* something was reserved since the last commit */
    bool for_names;   /* reservations may use what is held back, also after the store is full */
} space;

void space_open(recorder *self);

/* The slow part of recorder_reserve. */
bool space_refill(recorder *self, uint64_t bytes);

/* Call it before and after a commit, which ends all reservations. */
void space_reset(recorder *self);

/* Reserves for streams or columns that are about to be added, for the rest of the recording. */
bool recorder_reserve_streams(recorder *self, size_t streams, size_t columns, uint64_t more_bytes);

/* Whether there is space for a write that no reservation covers. It never commits. */
bool recorder_afford(recorder *self, uint64_t bytes);

/* Between these, reservations are for names. If one fails, recording goes on. */
void space_begin_names(recorder *self);
void space_end_names(recorder *self);

#endif
