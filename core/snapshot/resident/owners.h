/* Tells whose a resident page is, if no live block lies on it. */
#ifndef CORE_SNAPSHOT_RESIDENT_OWNERS_H
#define CORE_SNAPSHOT_RESIDENT_OWNERS_H

#include "snapshot/resident/resident.h"

/* Pages with one owner. */
typedef struct owned_pages {
    uint64_t start, end;
    resident_cause cause; /* CAUSE_KEPT for the allocator's */
    uint64_t arena;       /* glibc's: the same nonzero number for all pages of one arena */
    /* Where the free top of a thread's arena would end, which malloc_trim leaves alone; or 0. */
    uint64_t top_end;
} owned_pages;

/* Of the parts that glibc makes a thread's arena from. */
typedef struct arena_header {
    uint64_t arena, previous, size, accessible_size;
} arena_header;

typedef struct page_owners {
    const stopped_process *process;
    const sorted_blocks *blocks;
    const char *allocator; /* NULL if it is not known */
    bool is_glibc;
    memory_ranges mapped; /* by the program itself */
    bool all_mapped_known;
    YPROF_ARRAY(bool) has_thread; /* for each mapping */

    size_t next_own, next_mapped;
    const process_mapping *mapping; /* the last one asked about, and its cause */
    resident_cause mapping_cause;
    uint64_t header_address;
    arena_header header; /* zero if there is none at that address */
} page_owners;

void page_owners_open(page_owners *self, const stopped_process *process,
                      const sorted_blocks *blocks);
void page_owners_close(page_owners *self);

/* The pages of a run from `start` on, as far as they have one owner. Ask in rising order. */
owned_pages page_owners_next(page_owners *self, const page_run *run, uint64_t start);

#endif
