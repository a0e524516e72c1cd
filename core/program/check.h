/* Tells from a program's file whether the loader will load our libraries into it. */
#ifndef CORE_PROGRAM_CHECK_H
#define CORE_PROGRAM_CHECK_H

#include <yprof/error.h>

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* False, with a cause such as "./a.out is statically linked", if the file shows that it will not.
 */
bool check_recordable(const char *path, yprof_error *error);

/* The same for an open ELF file, as in "is statically linked"; or NULL. */
const char *format_obstacle(int file, const char *path);

/* Describes the failure of exec, and returns the exit status that a shell gives for it. */
int cannot_start(const char *command, int failure, yprof_error *error);

#endif
