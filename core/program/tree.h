/* The images of the process tree: lets each one in, and finds out when and how it ends. */
#ifndef CORE_PROGRAM_TREE_H
#define CORE_PROGRAM_TREE_H

#include "program/program.h"
#include "rings/memory.h"

typedef struct tree tree;

typedef struct tree_setup {
    const program_setup *program;
    const session_memory *memory;
    program_outcome *outcome; /* fails if the first program cannot be recorded */

    void *context;
    void (*message)(void *context, uint64_t channel, const yprof_record *record);
} tree_setup;

/* Writes the session's name. What `setup` points to outlives the tree. */
tree *tree_open(const tree_setup *setup, char name[MAX_SESSION_NAME], yprof_error *error);
/* Images that are left stay running in the trace. */
void tree_close(tree *self, bool ended);

void tree_set_first(tree *self, pid_t pid, const char *command);

/* Readable when an image wants to join or has died. */
int tree_descriptor(const tree *self);

/* Answers those, and takes the events so far. Returns whether there were any. */
bool tree_drain(tree *self);
bool tree_behind(const tree *self);

/* The host has waited for one of its children. */
void tree_reaped(tree *self, pid_t pid, int status);

/* The exit status that a shell gives for a wait status. */
int shell_status(int status);

#endif
