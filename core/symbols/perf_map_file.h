/* Finds a process's /tmp/perf-PID.map, and reads the lines that are new in it. */
#ifndef CORE_SYMBOLS_PERF_MAP_FILE_H
#define CORE_SYMBOLS_PERF_MAP_FILE_H

#include <stddef.h>

#include "protocol/note.h"

enum { MAP_TAIL_BYTES = 64 };

typedef struct perf_map_file {
    int64_t pid;
    uint64_t since; /* a file last written before this time is not the image's */
    uid_t owners[2];
    int folder, file; /* -1 if not open */
    char name[32];    /* with the pid that the process knows itself by */
    file_stamp seen;  /* what lay at the path when it was last looked at */
    file_stamp read;  /* the open file, when it was last read */
    uint64_t offset;
    char tail[MAP_TAIL_BYTES]; /* the bytes before `offset`, by which a rewrite shows */
    bool in_long_line;
    bool is_behind; /* the last read left lines for the next */
    bool is_dump;   /* set by the user: every change replaces all of it */
} perf_map_file;

/* The time that `since` counts in. */
uint64_t perf_map_now(void);

/* The process must be alive. A `since` of 0 is the time that it started. */
void perf_map_file_open(perf_map_file *self, int64_t pid, uint64_t since);
void perf_map_file_close(perf_map_file *self);

/* The line has no newline and no NUL, and may be changed. A long one is cut. */
typedef void map_line_fn(void *context, char *line);

/* Passes on the whole lines written since the last call, or all if the file was rewritten. */
void perf_map_file_read(perf_map_file *self, map_line_fn *take, void *context);

#endif
