/* What each command takes, and the session that it stands for. */
#ifndef CORE_CLI_COMMANDS_H
#define CORE_CLI_COMMANDS_H

#include "cli/flags.h"

typedef struct command {
    const char *name;
    const char *summary;
    const char *usage;
    const char *about;
    const char *examples;
    flag_set flags;
    size_t min_operands, max_operands; /* SIZE_MAX for a program and its arguments */
    /* One of these is set: it completes the plan of a session, or does the work without one. */
    bool (*build)(invocation *call, yprof_error *error);
    int (*run)(const invocation *call); /* returns the exit status */
} command;

/* Ends at an entry with no name. */
extern const command yprof_commands[];
extern const command host_command;

#endif
