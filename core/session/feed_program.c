#include "base/log.h"
#include "base/paths.h"
#include "plugins/watches.h"
#include "session/feed.h"
#include "session/interrupts.h"
#include "session/live.h"

typedef struct run {
    feed *feed;
    program *program;
    uv_timer_t deadline;
    uv_timer_t abandon;
    live_reports live;
    bool done;
} run;

static void image_began(void *context, const yprof_image *image)
{
    const run *self = context;
    EACH_MEMBER (source, &self->feed->session->plugins, ROLE_SOURCE)
        INSTANCE_NOTIFY(source, source->plugin.source.image_began, image);
}

static void image_ended(void *context, const yprof_image *image)
{
    const run *self = context;
    EACH_MEMBER (source, &self->feed->session->plugins, ROLE_SOURCE)
        INSTANCE_NOTIFY(source, source->plugin.source.image_ended, image);
}

/* The program may run on for days, so the store is completed now. */
static void abandon(uv_timer_t *timer)
{
    run *self = timer->data;
    uv_timer_stop(&self->live.interval);
    feed_finish(self->feed, feed_elapsed(self->feed));
}

static void drained(void *context)
{
    run *self = context;
    feed_tend(self->feed, feed_elapsed(self->feed), self->live.wants_commit);
    self->live.wants_commit = false;
    if (self->feed->stopping && !self->feed->finished) {
        program_stop(self->program, true);
        uv_timer_start(&self->abandon, abandon, 0, 0); /* fires after the last events */
    }
}

static void done(void *context)
{
    run *self = context;
    self->done = true;
    interrupts_catch(self->feed->session->plan->script, FINISH_PATIENCE);
    uv_stop(&self->feed->session->loop);
}

static void time_is_up(uv_timer_t *timer)
{
    const run *self = timer->data;
    program_stop(self->program, false);
}

static bool launch(run *self)
{
    const plan *planned = self->feed->session->plan;
    if (planned->every || planned->signal) /* so that even the first round finds a trace */
        recorder_commit(self->feed->session->services.recorder, 0, true);
    char **arguments = YPROF_NEW(char *, planned->run.count + 1);
    memcpy((void *)arguments, (void *)planned->run.items, planned->run.count * sizeof(char *));
    yprof_error error;
    recording_outcome *outcome = &self->feed->outcome;
    outcome->began = program_start(self->program, arguments, &outcome->status, &error);
    outcome->failed = !outcome->began;
    free((void *)arguments);
    if (outcome->failed)
        log_message("%s", error.text);
    return outcome->began;
}

static void follow(run *self)
{
    session *running = self->feed->session;
    uv_update_time(&running->loop);
    uv_timer_init(&running->loop, &self->deadline);
    uv_timer_init(&running->loop, &self->abandon);
    self->deadline.data = self->abandon.data = self;
    if (running->plan->duration)
        uv_timer_start(&self->deadline, time_is_up, whole_milliseconds(running->plan->duration), 0);
    while (!self->done)
        uv_run(&running->loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&self->deadline, NULL);
    uv_close((uv_handle_t *)&self->abandon, NULL);

    const program_outcome *result = program_result(self->program);
    if (result->failed)
        feed_fail(self->feed, &result->cause);
    if (!self->feed->outcome.failed)
        self->feed->outcome.status = result->ended ? result->status : STATUS_OK;
}

void feed_program(feed *from)
{
    session *running = from->session;
    services *offered = &running->services;
    char *runtime = installed_path(YPROF_PLUGIN_DIR "/libyprof_runtime.so");
    run self = {.feed = from};
    offered->resolver = resolver_new(recorder_names(offered->recorder),
                                     &(resolver_options){running->plan->debug_info});
    offered->program = self.program = program_new(&(program_setup){
        .loop = &running->loop,
        .recorder = offered->recorder,
        .resolver = offered->resolver,
        .origin = offered->origin,
        .runtime = runtime,
        .kept_signal = running->plan->signal,
        .context = &self,
        .image_began = image_began,
        .image_ended = image_ended,
        .drained = drained,
        .done = done,
    });
    live_start(&self.live, running);
    if (feed_start(from) && launch(&self))
        follow(&self);

    live_close(&self.live);
    program_close(self.program);
    offered->program = NULL;
    if (from->outcome.began)
        feed_finish(from, feed_elapsed(from));
    EACH_MEMBER (member, &running->plugins, ROLE_ANY)
        watches_stop(member);
    uv_run(&running->loop, UV_RUN_DEFAULT);
    resolver_free(offered->resolver);
    free(runtime);
}
