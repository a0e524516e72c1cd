/* The kernel does not keep the deadline of an epoll_wait, so restarting one would delay an event
 * loop's timers by as long as it had waited. The scheduler knows when the thread last ran. */
#ifndef CORE_PROGRAM_EPOLL_TIMEOUTS_H
#define CORE_PROGRAM_EPOLL_TIMEOUTS_H

#include "program/stopped_threads.h"

/* Call it before the thread is stopped. */
epoll_sleep epoll_sleep_find(pid_t tid);

/* Takes the time slept off the timeout in its `registers`, if it is still in that same call. */
void epoll_sleep_resume(stopped_thread *thread);

#endif
