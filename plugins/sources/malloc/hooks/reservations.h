/* The anonymous mappings that have never been accessible. Language runtimes reserve gigabytes of
 * addresses in this way, which cost no memory until they are opened. */
#ifndef MALLOC_RESERVATIONS_H
#define MALLOC_RESERVATIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct span {
    uintptr_t start, end;
} span;

/* It overlaps no other. False if there are too many. */
bool reservations_add(span added);

/* Removes the first reserved piece within the span, and returns it; an empty one if there is none.
 */
span reservations_take(span within);

#endif
