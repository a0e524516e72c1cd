/* Ctrl-C and its like, while no program has the signals. */
#ifndef CORE_SESSION_INTERRUPTS_H
#define CORE_SESSION_INTERRUPTS_H

#include "lua/script.h"

/* Turns a closed pipe and a file size limit into errors of the write. A program that is started
 * later does not inherit this. */
void ignore_write_signals(void);

/* From here on a signal stops queries and scripts. If that has not ended the process after
 * `grace` seconds, the signal does. */
void interrupts_catch(script *running, unsigned grace);
/* The signal that came, or 0. */
int interrupted(void);
/* A file to remove if the process has to end abruptly, or NULL. */
void interrupts_set_partial_file(const char *path);
/* Before the script is freed. */
void interrupts_detach(void);
/* If a signal came, ends the process by it, as shells expect. */
void interrupts_reraise(void);

#endif
