/* A store in memory, for tests of the recorder, the reader and queries. It fails any call that
 * breaks the contract of yprof_store. */
#ifndef TESTS_SUPPORT_MEMORY_STORE_H
#define TESTS_SUPPORT_MEMORY_STORE_H

#include "trace/store.h"

typedef struct memory_store_options {
    /* It has no `remove`, and each stream's indices must follow each other. */
    bool append_only;
    /* In bytes, or 0. Until the commit, each call takes all that it may. */
    uint64_t limit;
} memory_store_options;

/* Tests may change these. */
typedef struct memory_store_counts {
    uint64_t size, chunks; /* of what it holds */
    uint64_t puts, bytes_put;
    uint64_t largest_commit; /* in bytes put */
    uint64_t bytes_read;
    const char *read_error; /* if set, every `get` fails with it */
} memory_store_counts;

/* Do not write to it while a snapshot is open. */
store memory_store_new(void);
store memory_store_with(memory_store_options options);
void memory_store_free(store target);

memory_store_counts *memory_store_counted(store target);

#endif
