/* Notices the titles that a process gives itself: by writing over its arguments, as setproctitle
 * does, or else by naming its first thread. */
#ifndef PLUGINS_PROC_TITLES_H
#define PLUGINS_PROC_TITLES_H

#include "readings.h"

typedef struct title_watch {
    uint64_t stack_start;
    char *command; /* as last read */
    char name[NAME_SIZE];
    bool rewrote_arguments;
    int changes;
} title_watch;

void title_watch_open(title_watch *self, int64_t pid, const char *name, uint64_t stack_start);
void title_watch_close(title_watch *self);

/* The new title, which lives until the next call; or NULL. `name` is that of its status. */
const char *title_watch_check(title_watch *self, int64_t pid, const char *name);

#endif
