/* The pages that the program has mapped as memory, and whether they are accessible. Language
 * runtimes reserve gigabytes of addresses, which cost nothing until they are opened. One thread at
 * a time. */
#ifndef MALLOC_REGIONS_H
#define MALLOC_REGIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct page_range {
    uintptr_t start, end;
} page_range;

typedef struct region {
    page_range pages;
    bool shared;
    bool closed; /* with PROT_NONE */
} region;

/* It overlaps no other. Private neighbours of one kind become one region. False without memory. */
bool regions_add(region added);

/* The part within the span of the first region there; its `pages.end` is 0 if there is none. */
region regions_first(page_range within);

void regions_remove(page_range pages);

#endif
