/* Reads a stopped process's memory through one small buffer, and finds the pointers to blocks. */
#ifndef CORE_SNAPSHOT_REACH_SCANNER_H
#define CORE_SNAPSHOT_REACH_SCANNER_H

#include <stdatomic.h>

#include "snapshot/reach/block_index.h"
#include "snapshot/stopped_process.h"

/* A process, with what is needed to recognise its pointers. */
typedef struct scanned_process {
    const stopped_process *process;
    block_index index;
    memory_ranges written;  /* the pages that can hold pointers; no others are read */
    uint64_t pointer_guard; /* with which glibc mangles pointers */
    atomic_bool unreadable; /* some private memory could not be read */
} scanned_process;

/* Fills in `written`. */
void find_written_pages(scanned_process *self);

typedef struct found_pointer {
    uint64_t at;
    uint32_t source;
    uint32_t block : 31;
    /* It is tagged, mangled or unaligned, lies past the bytes that were requested, or points far
     * into its block or to its end. It may well be chance, so it keeps the block from being lost,
     * but takes it from no holder. */
    uint32_t doubtful : 1;
} found_pointer;

/* The pointers come in the order in which their memory was added, and rarely one of them twice. */
typedef void found_fn(void *context, const found_pointer *pointers, size_t count);

typedef struct scanner scanner;

/* Several threads may each use one on the same process. */
scanner *scanner_new(scanned_process *process);
void scanner_free(scanner *self);

/* Says where the pointers go, until scanner_finish. */
void scanner_begin(scanner *self, found_fn *found, void *context);
/* Pointers past `requested_end` are doubtful. Rising neighbours are read together. */
void scanner_add(scanner *self, uint32_t source, memory_range range, uint64_t requested_end);
void scanner_finish(scanner *self);

#endif
