/* Nothing in a signal tells whether it was sent to the host alone, and must be passed on, or to its
 * whole process group, and has reached the program already. So an idle process in the same group
 * notes what it gets. It is a child that `wait` does not see. */
#ifndef CORE_PROGRAM_WITNESS_H
#define CORE_PROGRAM_WITNESS_H

#include <stdbool.h>
#include <sys/types.h>

void witness_start(void);
void witness_stop(void);

/* 0 if there is none. */
pid_t witness_pid(void);

/* Whether the signal has just come to it too. */
bool witness_saw(int number);

/* Continues the host if this stopped process is continued alone, or ends. 0 calls that off. */
void witness_await_continuation(pid_t pid);

#endif
