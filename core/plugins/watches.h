/* Plugins' timers and descriptors on the loop. */
#ifndef CORE_PLUGINS_WATCHES_H
#define CORE_PLUGINS_WATCHES_H

#include "plugins/instance.h"

/* As yprof_host.every, watch and cancel. */
yprof_watch *watch_timer(instance *owner, int64_t interval, yprof_timer_fn *callback);
yprof_watch *watch_descriptor(instance *owner, int fd, int events, yprof_ready_fn *callback,
                              yprof_error *error);
void watch_cancel(instance *owner, yprof_watch *watch);

/* None fires after this, but the plugin may still cancel them. */
void watches_stop(instance *owner);
void watches_close(instance *owner);

/* For libuv's timers: at least 1. */
uint64_t whole_milliseconds(int64_t nanoseconds);

#endif
