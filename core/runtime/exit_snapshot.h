/* Holds an exiting process until the host has taken its snapshot. */
#ifndef CORE_RUNTIME_EXIT_SNAPSHOT_H
#define CORE_RUNTIME_EXIT_SNAPSHOT_H

#include "runtime/process_image.h"

/* As the image joins: tells the host where to find what it needs for any snapshot. */
void snapshots_describe(shared_snapshots *shared);

/* `in_handler`: it is called from an exit handler, and so not from just any context. */
void snapshot_before_exit(process_image *image, bool in_handler);

#endif
