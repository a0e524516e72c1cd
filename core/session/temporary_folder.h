/* A folder in TMPDIR that does not outlast the host, however that ends, unless it is kept. */
#ifndef CORE_SESSION_TEMPORARY_FOLDER_H
#define CORE_SESSION_TEMPORARY_FOLDER_H

#include <sys/types.h>
#include <yprof/error.h>

typedef struct temporary_folder {
    char *path;
    int marker;
    pid_t cleaner;
} temporary_folder;

/* Forks, so call it before there are threads. */
bool temporary_folder_open(temporary_folder *self, yprof_error *error);
void temporary_folder_close(temporary_folder *self, bool keep);

#endif
