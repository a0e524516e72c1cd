/* Watches the process tree: lets each new image in, and notices each death. */
#ifndef CORE_PROGRAM_TREE_H
#define CORE_PROGRAM_TREE_H

#include "program/environment.h"
#include "program/images.h"
#include "program/strays.h"
#include "rings/memory.h"

typedef struct tree {
    images *images;
    const session_memory *memory;
    const environment *given;
    int door;
    int events;         /* readable when an image wants to join or has died */
    yprof_map visitors; /* the connections that have yet to greet, as keys */
    yprof_map watched;  /* the pid of each live image to its pidfd + 1 */
    strays strays;

    pid_t first;
    char *first_command;
    bool first_joined;
} tree;

/* Writes the session's name. Close it even if this fails. */
bool tree_open(tree *self, images *members, const session_memory *memory, const environment *given,
               char name[MAX_SESSION_NAME], yprof_error *error);
void tree_close(tree *self);

void tree_set_first(tree *self, pid_t pid, const char *command);

/* Takes the events so far, and answers those who want to join. Returns whether there were any. */
bool tree_drain(tree *self);

/* The host has waited for one of its children. */
void tree_reaped(tree *self, pid_t pid, int status);

#endif
