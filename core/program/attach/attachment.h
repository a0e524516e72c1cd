/* Starts and ends the recording of a process that was already running. */
#ifndef CORE_PROGRAM_ATTACH_ATTACHMENT_H
#define CORE_PROGRAM_ATTACH_ATTACHMENT_H

#include "program/process_tree.h"

/* Returns once the tree's `attached` process is being recorded. End it even if this fails. */
bool attachment_start(process_tree *tree, const char *session, yprof_error *error);

/* Removes the hooks from it, and from all its descendants that are recorded. */
void attachment_end(process_tree *tree);

#endif
