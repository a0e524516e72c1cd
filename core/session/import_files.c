#include <unistd.h>

#include "session/interrupts.h"
#include "session/recording_state.h"

/* A file's times are its own, so commits last until the latest event. */
enum { LATEST_EVENT = 0, PROGRESS_PERIOD = 200000000 };

typedef struct progress_meter {
    bool wanted;
    int64_t drawn; /* when; 0 if it is not on the screen */
} progress_meter;

static void draw(progress_meter *self, const yprof_progress *progress, int64_t now)
{
    if (!self->wanted || now - self->drawn < PROGRESS_PERIOD)
        return;
    self->drawn = now;
    /* The cursor stays in front, so that a message overwrites the meter. */
    fprintf(stderr, "importing: %2.0f%%\r",
            100.0 * (double)progress->done / (double)progress->total);
}

static void read_source(recording *self, instance *source, uv_idle_t *idle)
{
    progress_meter shown = {.wanted = !self->session->plan->quiet && isatty(STDERR_FILENO)};
    yprof_progress progress = {0};
    while (!self->stopping && !interrupted()) {
        INSTANCE_NOTIFY(source, source->plugin.source.read, &progress);
        self->outcome.began |= !source->failed;
        if (progress.done >= progress.total)
            break;
        draw(&shown, &progress, recording_elapsed(self));
        recording_checkpoint(self, LATEST_EVENT, false);
        uv_run(idle->loop, UV_RUN_NOWAIT);
    }
    if (shown.drawn)
        fputs("\033[K", stderr);
}

static void keep_loop_alive(uv_idle_t *idle)
{
    (void)idle;
}

void import_files(recording *self)
{
    session *running = self->session;
    interrupts_catch(running->plan->script, FINISH_GRACE_SECONDS);
    /* Watches do not keep a loop alive, and one that is not alive would not serve them. */
    uv_idle_t idle;
    uv_idle_init(&running->loop, &idle);
    uv_idle_start(&idle, keep_loop_alive);
    if (recording_start(self))
        EACH_PLUGIN (source, &running->plugins, ROLE_SOURCE)
            read_source(self, source, &idle);
    if (interrupted())
        recorder_incomplete(running->services.recorder, "the import was interrupted", 0);
    if (self->outcome.began)
        recording_finish(self, LATEST_EVENT);
    uv_close((uv_handle_t *)&idle, NULL);
    uv_run(&running->loop, UV_RUN_NOWAIT);
}
