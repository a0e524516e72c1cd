#include <unistd.h>

#include "session/feed.h"
#include "session/interrupts.h"

/* A file's times are its own, so commits last until the latest event. */
enum { LATEST_EVENT = 0, PROGRESS_PERIOD = 200000000 };

typedef struct meter {
    bool wanted;
    int64_t drawn; /* when; 0 if it is not on the screen */
} meter;

static void draw(meter *self, const yprof_progress *progress, int64_t now)
{
    if (!self->wanted || now - self->drawn < PROGRESS_PERIOD)
        return;
    self->drawn = now;
    /* The cursor stays in front, so that a message overwrites the meter. */
    fprintf(stderr, "importing: %2.0f%%\r",
            100.0 * (double)progress->done / (double)progress->total);
}

static void read_source(feed *self, instance *source, uv_idle_t *awake)
{
    meter shown = {.wanted = !self->session->plan->quiet && isatty(STDERR_FILENO)};
    yprof_progress progress = {0};
    while (!self->stopping && !interrupted()) {
        INSTANCE_NOTIFY(source, source->plugin.source.read, &progress);
        self->outcome.began |= !source->failed;
        if (progress.done >= progress.total)
            break;
        draw(&shown, &progress, feed_elapsed(self));
        feed_tend(self, LATEST_EVENT, false);
        uv_run(awake->loop, UV_RUN_NOWAIT);
    }
    if (shown.drawn)
        fputs("\033[K", stderr);
}

static void stay_awake(uv_idle_t *idle)
{
    (void)idle;
}

void feed_files(feed *self)
{
    session *running = self->session;
    interrupts_catch(running->plan->script, FINISH_PATIENCE);
    /* Watches do not keep a loop alive, and one that is not alive would not serve them. */
    uv_idle_t awake;
    uv_idle_init(&running->loop, &awake);
    uv_idle_start(&awake, stay_awake);
    if (feed_start(self))
        EACH_MEMBER (source, &running->plugins, ROLE_SOURCE)
            read_source(self, source, &awake);
    if (interrupted())
        recorder_incomplete(running->services.recorder, "the import was interrupted", 0);
    if (self->outcome.began)
        feed_finish(self, LATEST_EVENT);
    uv_close((uv_handle_t *)&awake, NULL);
    uv_run(&running->loop, UV_RUN_NOWAIT);
}
