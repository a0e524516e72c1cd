/* The two variables that make a new program join the session. Nothing here allocates, since it runs
 * between vfork and exec. */
#ifndef CORE_RUNTIME_ENVIRONMENT_H
#define CORE_RUNTIME_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

/* As getenv, but it works before the C library has started. */
const char *environment_at_start(const char *name);

/* The value, or NULL. */
const char *environment_find(char *const *variables, const char *name);

/* How many pointers' worth of room environment_for_child needs. */
size_t environment_room(char *const *variables, const char *ours);

/* `variables`, or a copy in `room`, with `ours` first among the preloads. If it is NULL, our
 * libraries are taken out instead, or the child's loader would complain. */
char *const *environment_for_child(char *const *variables, const char *ours, char **room);

/* Takes our libraries out of this process's own variables. */
void environment_withdraw(void);

#endif
