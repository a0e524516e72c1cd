/* The forks whose children have yet to join. A daemon's parent has usually ended by then. */
#ifndef CORE_PROGRAM_FORKS_H
#define CORE_PROGRAM_FORKS_H

#include <yprof/support/array.h>

#include "trace/write/recorder.h"

typedef struct pending_fork {
    uint32_t thread; /* any of the parent's */
    uint64_t number; /* as in handshake_request */
    uint64_t deadline;
} pending_fork;

/* Zeroed but for its recorder, it is empty. */
typedef struct forks {
    recorder *recorder;
    YPROF_ARRAY(pending_fork) pending;
} forks;

void forks_begin(forks *self, uint32_t thread, uint64_t number);
/* False if no such fork is pending. */
bool forks_joined(forks *self, uint64_t number, uint32_t child_thread);

/* Stops waiting for children that are long overdue: the fork failed, or they were killed. */
void forks_expire(forks *self);
void forks_close(forks *self);

#endif
