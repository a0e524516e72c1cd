/* Tells the host how images and processes end. */
#ifndef CORE_RUNTIME_EXIT_STATUS_H
#define CORE_RUNTIME_EXIT_STATUS_H

#include "runtime/process_image.h"

/* Once the image has joined a session. */
void follow_fork_and_exit(void);

/* Records how and when the image is about to end; REASON_NONE cancels that. */
void set_exit_reason(process_image *image, exit_reason kind);

/* `pid` is 0 where the C library does not reveal it. `options` are those of the wait. */
void report_reaped(pid_t pid, int status, int options);

/* From a child of vfork that has not started a program after all. */
void report_not_spawned(void);

#endif
