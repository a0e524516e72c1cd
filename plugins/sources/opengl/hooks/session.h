/* What all hooks share. */
#ifndef OPENGL_SESSION_H
#define OPENGL_SESSION_H

#include <time.h>
#include <yprof/waits.h>

#include "../wire.h"

typedef struct gl_session {
    const yprof_runtime *runtime;
    uint32_t channel; /* each session has another */
    bool times_gpu;
} gl_session;

extern gl_session session;

static inline bool is_recording(void)
{
    return session.channel && session.runtime->recording();
}

static inline void send_message(const message *sent, const void *caller)
{
    session.runtime->send(session.channel, sent, sizeof *sent, caller);
}

/* 0 if the program's sandbox forbids it. */
static inline int64_t monotonic_now(void)
{
    struct timespec now = {0};
    if (session.runtime->ticks())
        clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#endif
