/* A store in memory, for tests of the recorder, the reader and queries. */
#ifndef TESTS_SUPPORT_MEMORY_STORE_H
#define TESTS_SUPPORT_MEMORY_STORE_H

#include "trace/store.h"

/* Do not write to it while a snapshot is open. */
store memory_store_new(void);
void memory_store_free(store target);

#endif
