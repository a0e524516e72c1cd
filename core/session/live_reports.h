/* Reports while the program runs, at an interval and on a signal. They run on another thread, which
 * has the Lua state to itself, so that the loop keeps draining. */
#ifndef CORE_SESSION_LIVE_REPORTS_H
#define CORE_SESSION_LIVE_REPORTS_H

#include "session/session.h"

typedef struct live_reports {
    const session *session;
    uv_timer_t interval;
    uv_signal_t signal;
    uv_timer_t after_signal;
    pthread_t thread;
    uv_async_t round_end;
    bool busy;
    bool asked_again;
    bool wants_commit; /* for the recording to see to, and clear */
} live_reports;

void live_start(live_reports *self, session *running);
/* Run the loop afterwards, which waits for a round that is under way. */
void live_close(live_reports *self);

#endif
