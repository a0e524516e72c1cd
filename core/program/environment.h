/* What the program is given: its variables, the libraries to preload and the runtime's settings. */
#ifndef CORE_PROGRAM_ENVIRONMENT_H
#define CORE_PROGRAM_ENVIRONMENT_H

#include <yprof/support/array.h>

typedef struct environment {
    YPROF_ARRAY(char *) variables; /* followed by NULL */
    YPROF_ARRAY(char *) libraries;
    YPROF_ARRAY(char) settings; /* as in shared_session */
    YPROF_ARRAY(int) files;   /* the libraries, open, for processes that cannot reach their paths */
    YPROF_ARRAY(int) folders; /* open, for libraries whose paths the loader cannot be told */
} environment;

/* Starts as the host's own. */
void environment_open(environment *self);
void environment_close(environment *self);

const char *environment_get(const environment *self, const char *name);
void environment_set(environment *self, const char *name, const char *value);
void environment_share(environment *self, const char *key, const char *value);
void environment_add_library(environment *self, const char *path);

/* Puts the libraries before any that the user preloads. */
bool environment_preload(environment *self, yprof_error *error);

#endif
