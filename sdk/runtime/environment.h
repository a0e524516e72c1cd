/* The two variables that make a new program join the session. Nothing here allocates, since it runs
 * between vfork and exec. */
#ifndef RUNTIME_ENVIRONMENT_H
#define RUNTIME_ENVIRONMENT_H

#include <stdbool.h>
#include <stddef.h>

/* As getenv, but it works before the C library has started. */
const char *environment_at_start(const char *name);

/* The value, or NULL. */
const char *environment_find(char *const *variables, const char *name);

/* How many pointers' worth of room environment_for_child needs. */
size_t environment_room(char *const *variables);

/* `variables`, or a copy in `room`, with our libraries first among those preloaded. If the child
 * cannot load them they are taken out instead, or its loader would complain. */
char *const *environment_for_child(char *const *variables, bool loadable, char **room);

/* Whether this process can still read our libraries, whatever its user and root are by now. */
bool preloads_readable(void);

#endif
