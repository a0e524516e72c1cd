/* The anonymous mappings that have never been accessible. Language runtimes reserve gigabytes of
 * addresses in this way, which cost no memory until they are made accessible. */
#ifndef MALLOC_RESERVATIONS_H
#define MALLOC_RESERVATIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct page_range {
    uintptr_t start, end;
} page_range;

/* It overlaps no other. False if there are too many. */
bool reservations_add(page_range added);

/* Removes the first reserved piece within the span, and returns it; an empty one if there is none.
 */
page_range reservations_take(page_range within);

#endif
