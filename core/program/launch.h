/* Starts the first process as the host's own parent would have. */
#ifndef CORE_PROGRAM_LAUNCH_H
#define CORE_PROGRAM_LAUNCH_H

#include <sys/types.h>
#include <yprof/error.h>

/* Its pid; or -1, with the status that the host should end with. */
pid_t launch(char *const *arguments, char *const *variables, int *status, yprof_error *error);

#endif
