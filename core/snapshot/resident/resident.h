/* Splits a stopped process's resident memory by cause, and shares the heap's pages out by stack. */
#ifndef CORE_SNAPSHOT_RESIDENT_RESIDENT_H
#define CORE_SNAPSHOT_RESIDENT_RESIDENT_H

#include "snapshot/stopped_process.h"

typedef enum resident_cause {
    CAUSE_LIVE,    /* the bytes of live blocks */
    CAUSE_PINNED,  /* the rest of their pages */
    CAUSE_KEPT,    /* the allocator's pages that have no live block */
    CAUSE_UNSPLIT, /* in place of those two, where not every block is known */
    CAUSE_MAPPINGS,
    CAUSE_STACKS,
    CAUSE_GLOBALS,
    CAUSE_FILES,
    CAUSE_OWN,
    CAUSE_COUNT,
} resident_cause;

/* The live blocks of one stack. */
typedef struct resident_site {
    uint32_t stack;
    int64_t blocks, bytes, resident, pinned;
} resident_site;

typedef struct resident_sites {
    YPROF_ARRAY(resident_site) rows;
    yprof_map position_of; /* a stack to its index + 1 */
} resident_sites;

typedef struct resident_results {
    int64_t causes[CAUSE_COUNT];
    const char *allocator; /* NULL if it is not known */
    int64_t padding;       /* of the pinned bytes: gaps too small for a block */
    int64_t releasable;    /* of the kept bytes: what the allocator could give back if asked */
    int64_t other_arenas;  /* of the kept bytes: those outside the arena that keeps most */
    int64_t arenas;
    int64_t shared; /* anonymous pages that another process has too, through fork */
    int64_t huge;   /* in transparent huge pages; nil unless much of the heap is free */
    int64_t swapped;
    resident_sites *sites; /* for each of the process's heaps */
    size_t heap_count;
} resident_results;

typedef struct resident_tables {
    yprof_table *causes, *sites;
} resident_tables;

static inline bool resident_knows_blocks(const stopped_process *process)
{
    return process->unknown == UNKNOWN_NONE && process_default_heap(process);
}

/* As passes_measure, passes_store and passes_release_results. */
void resident_measure(const stopped_process *process, resident_results *results);
void resident_store(resident_tables *tables, recorder *trace, const stopped_process *process,
                    const resident_results *results);
void resident_release(resident_results *results);

#endif
