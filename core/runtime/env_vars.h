/* The two variables that make a new program join the session. Nothing here allocates, since it runs
 * between vfork and exec. */
#ifndef CORE_RUNTIME_ENV_VARS_H
#define CORE_RUNTIME_ENV_VARS_H

#include <stdbool.h>
#include <stddef.h>

/* As getenv, but it works before the C library has started. */
const char *env_at_start(const char *name);

/* The value, or NULL. */
const char *env_find(char *const *variables, const char *name);

/* The size of the buffer that env_for_child needs, in pointers. */
size_t env_child_capacity(char *const *variables, const char *ours);

/* `variables`, or a copy in `buffer`, with `ours` first among the preloads. If it is NULL, our
 * libraries are taken out instead, or the child's loader would complain. */
char *const *env_for_child(char *const *variables, const char *ours, char **buffer);

/* Takes our libraries out of this process's own variables. */
void env_remove_preloads(void);

/* Empties the session's name in them, so that no child tries to join. */
void env_remove_session(void);

#endif
