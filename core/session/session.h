/* Runs a session: checks it, records, then reports. */
#ifndef CORE_SESSION_SESSION_H
#define CORE_SESSION_SESSION_H

#include "session/plugin_set.h"

enum {
    STATUS_OK = 0,
    STATUS_CHECK_FAILED = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_RECORDING_FAILED = 125,
};

/* What the stages of a running session share. */
typedef struct session {
    const plan *plan;
    plugin_set plugins;
    uv_loop_t loop;
    services services;
} session;

/* Says what went wrong, if anything, and returns the exit status. */
int session_run(const plan *planned);

#endif
