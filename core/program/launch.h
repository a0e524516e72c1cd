/* Starts the first process as the host's own parent would have. */
#ifndef CORE_PROGRAM_LAUNCH_H
#define CORE_PROGRAM_LAUNCH_H

#include <sys/types.h>
#include <yprof/error.h>

/* Its pid; or -1, with the status that the host should end with. */
pid_t launch(char *const *arguments, char *const *variables, int *status, yprof_error *error);

/* Raises the host's limit, since it holds a descriptor for every live process. */
void allow_all_descriptors(void);

/* The child may only make system calls. Its end sends `exit_signal` to the host. */
pid_t fork_with_signals_blocked(int exit_signal);

#endif
