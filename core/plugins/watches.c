#include "plugins/watches.h"

struct yprof_watch {
    union {
        uv_handle_t handle;
        uv_timer_t timer;
        uv_poll_t poll;
    };
    instance *owner;
    yprof_timer_fn *on_time;
    yprof_ready_fn *on_ready;
    int fd;
    int events;
};

uint64_t whole_milliseconds(int64_t nanoseconds)
{
    return nanoseconds > 0 ? (uint64_t)(nanoseconds - 1) / 1000000 + 1 : 1;
}

static yprof_watch *add_watch(instance *owner, yprof_watch *watch)
{
    watch->owner = owner;
    uv_unref(&watch->handle);
    YPROF_PUSH(&owner->watches, watch);
    return watch;
}

static void time_passed(uv_timer_t *timer)
{
    const yprof_watch *watch = (yprof_watch *)timer;
    INSTANCE_NOTIFY(watch->owner, watch->on_time);
}

yprof_watch *watch_timer(instance *owner, int64_t interval, yprof_timer_fn *callback)
{
    yprof_watch *watch = YPROF_NEW(yprof_watch, 1);
    watch->on_time = callback;
    const uint64_t period = whole_milliseconds(interval);
    uv_update_time(owner->services->loop);
    uv_timer_init(owner->services->loop, &watch->timer);
    uv_timer_start(&watch->timer, time_passed, period, period);
    return add_watch(owner, watch);
}

/* A descriptor in error counts as ready, so that the plugin's own call meets the error. */
static void became_ready(uv_poll_t *poll, int status, int events)
{
    const yprof_watch *watch = (yprof_watch *)poll;
    const int ready =
        (events & UV_READABLE ? YPROF_READABLE : 0) | (events & UV_WRITABLE ? YPROF_WRITABLE : 0);
    INSTANCE_NOTIFY(watch->owner, watch->on_ready, watch->fd, status < 0 ? watch->events : ready);
}

yprof_watch *watch_descriptor(instance *owner, int fd, int events, yprof_ready_fn *callback,
                              yprof_error *error)
{
    yprof_watch *watch = YPROF_NEW(yprof_watch, 1);
    const int status = uv_poll_init(owner->services->loop, &watch->poll, fd);
    if (status < 0) {
        free(watch);
        yprof_fail(error, "cannot watch descriptor %d: %s", fd, uv_strerror(status));
        return NULL;
    }
    watch->on_ready = callback;
    watch->fd = fd;
    watch->events = events;
    uv_poll_start(&watch->poll,
                  (events & YPROF_READABLE ? UV_READABLE : 0) |
                      (events & YPROF_WRITABLE ? UV_WRITABLE : 0),
                  became_ready);
    return add_watch(owner, watch);
}

static void closed(uv_handle_t *handle)
{
    free(handle);
}

void watch_cancel(instance *owner, yprof_watch *watch)
{
    YPROF_EACH (each, &owner->watches) {
        if (*each == watch) {
            *each = owner->watches.items[--owner->watches.count];
            uv_close(&watch->handle, closed);
            return;
        }
    }
}

void watches_stop(instance *owner)
{
    YPROF_EACH (each, &owner->watches) {
        if ((*each)->handle.type == UV_TIMER)
            uv_timer_stop(&(*each)->timer);
        else
            uv_poll_stop(&(*each)->poll);
    }
}

void watches_close(instance *owner)
{
    YPROF_EACH (each, &owner->watches)
        uv_close(&(*each)->handle, closed);
    YPROF_RELEASE(&owner->watches);
}
