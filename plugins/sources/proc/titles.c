#include "titles.h"

#include <yprof/support/memory.h>

/* Some servers put each request in their title. */
enum { MAX_CHANGES = 16 };

static void keep(title_watch *self, const char *command, const char *name)
{
    free(self->command);
    self->command = yprof_copy(command);
    snprintf(self->name, sizeof self->name, "%s", name);
}

void title_watch_open(title_watch *self, int64_t pid, const char *name, uint64_t stack_start)
{
    char command[COMMAND_SIZE];
    read_command(pid, command);
    *self = (title_watch){.stack_start = stack_start};
    keep(self, command, name);
}

void title_watch_close(title_watch *self)
{
    free(self->command);
}

const char *title_watch_check(title_watch *self, int64_t pid, const char *name)
{
    if (self->changes == MAX_CHANGES)
        return NULL;
    char command[COMMAND_SIZE];
    read_command(pid, command);
    const bool rewritten = strcmp(command, self->command) != 0;
    const bool renamed = !self->rewrote_arguments && strcmp(name, self->name) != 0;
    /* After exec, both belong to the next image. */
    if (!*command || !(rewritten || renamed) || read_origin(pid).stack_start != self->stack_start)
        return NULL;
    keep(self, command, name);
    self->rewrote_arguments = rewritten;
    self->changes++;
    return rewritten ? self->command : self->name;
}
