#include "base/log.h"
#include "base/paths.h"
#include "plugins/watches.h"
#include "session/interrupts.h"
#include "session/live_reports.h"
#include "session/recording_state.h"
#include "session/snapshot_requests.h"

enum { FINISH_RETRY_MS = 20 };

typedef struct run {
    recording *recording;
    program *program;
    uv_timer_t deadline;
    uv_timer_t finish_early;
    live_reports live;
    snapshot_server server;
    bool done;
} run;

static void image_began(void *context, const yprof_image *image)
{
    const run *self = context;
    EACH_PLUGIN (source, &self->recording->session->plugins, ROLE_SOURCE)
        INSTANCE_NOTIFY(source, source->plugin.source.image_began, image);
}

static void image_ended(void *context, const yprof_image *image)
{
    const run *self = context;
    EACH_PLUGIN (source, &self->recording->session->plugins, ROLE_SOURCE)
        INSTANCE_NOTIFY(source, source->plugin.source.image_ended, image);
}

static void image_paused(void *context, const yprof_image *image)
{
    const run *self = context;
    EACH_PLUGIN (source, &self->recording->session->plugins, ROLE_SOURCE)
        INSTANCE_NOTIFY(source, source->plugin.source.image_paused, image);
}

/* The program may run on for days, so the store is completed as soon as it has its names. The
 * loop does not wait for those, since it passes signals on. */
static void finish_early(uv_timer_t *timer)
{
    run *self = timer->data;
    uv_timer_stop(&self->live.interval);
    if (!resolver_collect(self->recording->session->services.resolver, 0))
        return;
    uv_timer_stop(timer);
    recording_finish(self->recording, recording_elapsed(self->recording));
    snapshot_server_close(&self->server);
}

static void drained(void *context)
{
    run *self = context;
    recording_checkpoint(self->recording, recording_elapsed(self->recording),
                         self->live.wants_commit);
    self->live.wants_commit = false;
    if (self->recording->stopping && !self->recording->finished) {
        program_stop(self->program, true);
        /* It fires after the last events. */
        uv_timer_start(&self->finish_early, finish_early, 0, FINISH_RETRY_MS);
    }
}

static void done(void *context)
{
    run *self = context;
    self->done = true;
    interrupts_catch(self->recording->session->plan->script, FINISH_GRACE_SECONDS);
    uv_stop(&self->recording->session->loop);
}

static void duration_elapsed(uv_timer_t *timer)
{
    const run *self = timer->data;
    program_stop(self->program, false);
}

static bool launch(run *self)
{
    const plan *planned = self->recording->session->plan;
    char **arguments = YPROF_NEW(char *, planned->run.count + 1);
    for (size_t i = 0; i < planned->run.count; i++)
        arguments[i] = planned->run.items[i];
    yprof_error error;
    recording_outcome *outcome = &self->recording->outcome;
    outcome->began = planned->attach
                         ? program_attach(self->program, planned->attach, &outcome->status, &error)
                         : program_start(self->program, arguments, &outcome->status, &error);
    outcome->failed = !outcome->began;
    free((void *)arguments);
    if (outcome->failed)
        log_message("%s", error.text);
    else if (planned->attach && !planned->quiet)
        log_message("attached to %s (pid %d); Ctrl-C stops recording and leaves it running",
                    planned->attach_name, planned->attach);
    return outcome->began;
}

static void follow(run *self)
{
    session *running = self->recording->session;
    uv_update_time(&running->loop);
    uv_timer_init(&running->loop, &self->deadline);
    uv_timer_init(&running->loop, &self->finish_early);
    self->deadline.data = self->finish_early.data = self;
    if (running->plan->attach) /* which may have taken a while */
        uv_timer_again(&self->live.interval);
    if (running->plan->duration)
        uv_timer_start(&self->deadline, duration_elapsed,
                       whole_milliseconds(running->plan->duration), 0);
    while (!self->done)
        uv_run(&running->loop, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&self->deadline, NULL);
    uv_close((uv_handle_t *)&self->finish_early, NULL);

    const program_outcome *result = program_result(self->program);
    if (result->failed)
        recording_fail(self->recording, &result->cause);
    if (!self->recording->outcome.failed)
        self->recording->outcome.status = result->ended ? result->status : STATUS_OK;
}

/* The sources of `frames` keep quiet about it, since any other might have found some. */
static void warn_without_frames(const session *running)
{
    if (!running->plan->frames || recorder_has_rows(running->services.recorder, "frames"))
        return;
    log_message(
        "no frames were recorded: %s",
        running->plan->attach
            ? "most show only in a program that yprof starts"
            : "the program drew none that a source could see; yprof/client.h can mark them");
}

void record_program(recording *from)
{
    session *running = from->session;
    services *shared = &running->services;
    char *runtime = installed_path(YPROF_PLUGIN_DIR "/libyprof_runtime.so");
    run self = {.recording = from};
    shared->resolver = resolver_new(recorder_names(shared->recorder),
                                    &(resolver_options){running->plan->debug_info});
    shared->program = self.program = program_new(&(program_setup){
        .loop = &running->loop,
        .recorder = shared->recorder,
        .resolver = shared->resolver,
        .origin = shared->origin,
        .runtime = runtime,
        .kept_signal = running->plan->signal,
        .no_snapshots = running->plan->no_snapshots,
        .context = &self,
        .image_began = image_began,
        .image_ended = image_ended,
        .image_paused = image_paused,
        .drained = drained,
        .done = done,
    });
    live_start(&self.live, running);
    snapshot_server_open(&self.server, from);
    if (recording_start(from) && launch(&self))
        follow(&self);

    live_close(&self.live);
    program_close(self.program);
    shared->program = NULL;
    if (from->outcome.began) {
        recording_finish(from, recording_elapsed(from));
        warn_without_frames(running);
    }
    snapshot_server_close(&self.server);
    EACH_PLUGIN (item, &running->plugins, ROLE_ANY)
        watches_stop(item);
    uv_run(&running->loop, UV_RUN_DEFAULT);
    /* The resolver may be deep in one large file, and the signal is about to end the process. */
    if (!interrupted())
        resolver_free(shared->resolver);
    free(runtime);
}
