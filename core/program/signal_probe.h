/* Nothing in a signal tells whether it was sent to the host alone, and must be passed on, or to its
 * whole process group, and has reached the program already. So the probe, an idle process in the
 * same group, records the signals that it gets. It is a child that `wait` does not see. */
#ifndef CORE_PROGRAM_SIGNAL_PROBE_H
#define CORE_PROGRAM_SIGNAL_PROBE_H

#include <stdbool.h>
#include <sys/types.h>

void signal_probe_start(void);
void signal_probe_stop(void);

/* 0 if there is none. */
pid_t signal_probe_pid(void);

/* Whether the probe has just got this signal too. */
bool signal_probe_saw(int number);

/* Continues the host if this stopped process is continued alone, or ends. 0 cancels that. */
void signal_probe_watch_stopped(pid_t pid);

#endif
