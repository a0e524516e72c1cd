/* Where a report sink or an exporter writes. A file is put in place only when it is whole. */
#ifndef CORE_SESSION_OUTPUT_H
#define CORE_SESSION_OUTPUT_H

#include <yprof/plugin.h>

typedef struct output {
    yprof_output offered;
    const char *path;
    char *target;  /* the regular file, behind any links */
    char *partial; /* the file beside it that is written first */
} output;

/* Whether `path` could be written. It leaves no trace, and does not wait for a FIFO's reader. */
bool output_check(const char *path, yprof_error *error);
/* Whether it is a regular file, or would become one. */
bool output_is_file(const char *path);

/* `path` outlives the output. "-" is standard output. */
bool output_open(output *self, const char *path, yprof_error *error);
/* With `whole` false, `error` already holds the writer's. A reader that has gone away is no error.
 */
bool output_close(output *self, bool whole, yprof_error *error);

#endif
