#include "session/live_reports.h"

#include "base/log.h"
#include "plugins/watches.h"
#include "session/reporting.h"

/* Time for the commit that a signal asks for to reach the store, in milliseconds. */
enum { COMMIT_DELAY = 150 };

static void begin_round(live_reports *self);

static void *run_round(void *context)
{
    live_reports *self = context;
    reporting_run(self->session, false);
    uv_async_send(&self->round_end);
    return NULL;
}

static void round_ended(uv_async_t *handle)
{
    live_reports *self = handle->data;
    pthread_join(self->thread, NULL);
    self->busy = false;
    if (uv_is_closing((uv_handle_t *)&self->interval))
        uv_close((uv_handle_t *)handle, NULL);
    else if (self->asked_again)
        begin_round(self);
}

/* Not in libuv's pool, which sizes its stacks by `ulimit -s` and aborts if it gets no threads. */
static void begin_round(live_reports *self)
{
    self->asked_again = self->busy;
    if (self->busy)
        return;
    const int failure = pthread_create(&self->thread, NULL, run_round, self);
    self->busy = !failure;
    if (failure)
        log_message("cannot start a thread for reports: %s", strerror(failure));
}

/* A round that is slower than the interval skips turns; a signal is always answered. */
static void time_passed(uv_timer_t *timer)
{
    live_reports *self = timer->data;
    if (!self->busy || timer == &self->after_signal)
        begin_round(self);
}

static void signalled(uv_signal_t *handle, int number)
{
    (void)number;
    live_reports *self = handle->data;
    self->wants_commit = true;
    if (!uv_is_active((uv_handle_t *)&self->after_signal))
        uv_timer_start(&self->after_signal, time_passed, COMMIT_DELAY, 0);
}

void live_start(live_reports *self, session *running)
{
    *self = (live_reports){.session = running};
    uv_timer_init(&running->loop, &self->interval);
    uv_timer_init(&running->loop, &self->after_signal);
    uv_signal_init(&running->loop, &self->signal);
    uv_async_init(&running->loop, &self->round_end, round_ended);
    self->interval.data = self->after_signal.data = self->signal.data = self->round_end.data = self;
    const uint64_t period = whole_milliseconds(running->plan->every);
    if (running->plan->every)
        uv_timer_start(&self->interval, time_passed, period, period);
    if (running->plan->signal)
        uv_signal_start(&self->signal, signalled, running->plan->signal);
}

void live_close(live_reports *self)
{
    if (!self->busy)
        uv_close((uv_handle_t *)&self->round_end, NULL);
    uv_close((uv_handle_t *)&self->interval, NULL);
    uv_close((uv_handle_t *)&self->after_signal, NULL);
    uv_close((uv_handle_t *)&self->signal, NULL);
    if (self->session->plan->signal)
        signal(self->session->plan->signal, SIG_IGN);
}
