/* Watches the process tree: answers each new image's handshake, and detects each exit. */
#ifndef CORE_PROGRAM_PROCESS_TREE_H
#define CORE_PROGRAM_PROCESS_TREE_H

#include "program/environment.h"
#include "program/images.h"
#include "program/kernel_events.h"
#include "program/pid_scan.h"
#include "protocol/handshake.h"
#include "rings/shared_memory.h"

typedef struct process_tree {
    images *images;
    const session_memory *memory;
    const environment *environment;
    int socket;
    int events;            /* readable when an image wants to join or has died */
    yprof_map connections; /* the connections that have yet to send a request, as keys */
    yprof_map watched;     /* the pid of each live image to its pidfd + 1 */
    pid_scan pid_scan;
    kernel_events kernel_events;

    pid_t attached; /* the first process, if the host did not start it; or 0 */
    pid_t first;
    char *first_command;
    bool first_joined;
} process_tree;

/* Writes the session's name. Close it even if this fails. */
bool process_tree_open(process_tree *self, images *tree_images, const session_memory *memory,
                       const environment *env, pid_t attached, char name[MAX_SESSION_NAME],
                       yprof_error *error);
void process_tree_close(process_tree *self);

/* Between these, every program that the tree starts is expected to join. */
void process_tree_begin_watch(process_tree *self);
void process_tree_end_watch(process_tree *self);

void process_tree_set_first(process_tree *self, pid_t pid, const char *command);

/* Takes the events so far, and answers handshake requests. Returns whether there were any. */
bool process_tree_drain(process_tree *self);

/* The host has waited for one of its children. */
void process_tree_reaped(process_tree *self, pid_t pid, int status);

#endif
