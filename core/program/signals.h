/* While a program runs, the signals that would end or stop the host are the program's. Both are in
 * one process group, so signals from the terminal reach it directly. */
#ifndef CORE_PROGRAM_SIGNALS_H
#define CORE_PROGRAM_SIGNALS_H

#include <stdbool.h>
#include <uv.h>

/* Until signals_restore, SIGCHLD and these signals, but for `kept`, only wake the loop.
 * `before_stop` gets the handle's data when the host is about to stop itself. */
void signals_catch(uv_async_t *wake, int kept, void (*before_stop)(void *data));
void signals_restore(void);

/* Passes on what was sent to the host alone, unless `pid` is 0. Returns whether any signal since
 * the last call asked for an end. */
bool signals_forward(pid_t pid);

/* The first process has stopped: stops the host too if a shell waits for that, until both go on. */
void signals_follow_stop(pid_t pid, int number);

#endif
