/* What /proc tells of one process. */
#ifndef PLUGINS_PROC_READINGS_H
#define PLUGINS_PROC_READINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The kinds of resident memory that the kernel counts. */
enum { ANONYMOUS, FILES, SHARED, KINDS };

enum { NAME_SIZE = 64, COMMAND_SIZE = 512 };

typedef struct process_status {
    int64_t bytes[KINDS];
    int64_t highest; /* the most that was ever resident */
    char name[NAME_SIZE];
} process_status;

/* False once the process has released its memory. */
bool read_status(int64_t pid, process_status *status);

/* Its resident memory, and its share of that, where each page is divided among the processes that
 * map it. The kernel visits every page for this. */
bool read_shares(int64_t pid, int64_t *anonymous, int64_t shares[KINDS]);

typedef struct process_origin {
    bool forked;          /* and has not called exec */
    uint64_t stack_start; /* exec moves it */
} process_origin;

process_origin read_origin(int64_t pid);

/* Its arguments as ps shows them. */
void read_command(int64_t pid, char command[COMMAND_SIZE]);

static inline int64_t all_kinds(const int64_t bytes[KINDS])
{
    return bytes[ANONYMOUS] + bytes[FILES] + bytes[SHARED];
}

#endif
