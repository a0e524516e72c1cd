#include <unistd.h>

#include "heap/feed.h"
#include "session/interrupts.h"
#include "session/recording_state.h"

/* A file's times are its own, so commits last until the latest event. */
enum { LATEST_EVENT = 0, PROGRESS_PERIOD = 200000000 };

/* For how long reads follow each other before the loop gets to its other work. */
enum { READING_TIME = 10000000 };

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

static yprof_progress read_some(recording *self, instance *source, heap_feed *feed)
{
    const int64_t until = recording_elapsed(self) + READING_TIME;
    yprof_progress progress = {0};
    heap_feed_open(feed);
    do {
        INSTANCE_NOTIFY(source, source->plugin.source.read, &progress);
        self->outcome.began |= !source->failed;
    } while (progress.done < progress.total && !source->failed && !self->stopping &&
             recording_elapsed(self) < until);
    heap_feed_close(feed);
    return progress;
}

static void read_source(recording *self, instance *source, uv_idle_t *idle)
{
    progress_meter shown = {.wanted = !self->session->plan->quiet && isatty(STDERR_FILENO)};
    heap_feed *feed = heap_feed_new(self->session->services.recorder);
    while (!self->stopping && !interrupted()) {
        const yprof_progress progress = read_some(self, source, feed);
        if (progress.done >= progress.total)
            break;
        draw(&shown, &progress, recording_elapsed(self));
        recording_checkpoint(self, LATEST_EVENT, false);
        uv_run(idle->loop, UV_RUN_NOWAIT);
    }
    heap_feed_free(feed);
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
