/* A store plugin with its state: all that the trace code knows of where chunks are kept. */
#ifndef CORE_TRACE_STORE_H
#define CORE_TRACE_STORE_H

#include <yprof/plugin.h>

typedef struct store {
    const yprof_store *calls;
    void *self;
    const char *name; /* for messages, or NULL */
} store;

/* Tables are stored and read this many rows at a time; only a table's last chunk has fewer. */
enum { CHUNK_ROWS = 32768 };

#endif
