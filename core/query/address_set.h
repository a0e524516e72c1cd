/* The addresses that blocks have occupied, a set for each process image. */
#ifndef CORE_QUERY_ADDRESS_SET_H
#define CORE_QUERY_ADDRESS_SET_H

#include <stddef.h>
#include <stdint.h>

typedef struct address_sets address_sets;

address_sets *address_sets_new(size_t images);
void address_sets_free(address_sets *sets);

/* Adds a range, and returns how many of its bytes were there already. */
uint64_t address_sets_add(address_sets *sets, uint32_t image, uint64_t start, uint64_t bytes);
void address_sets_clear(address_sets *sets, uint32_t image);

#endif
