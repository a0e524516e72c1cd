/* The addresses that blocks have occupied, a set for each process image. */
#ifndef CORE_QUERY_ADDRESS_SET_H
#define CORE_QUERY_ADDRESS_SET_H

#include <stddef.h>
#include <stdint.h>

typedef struct address_sets address_sets;

address_sets *address_sets_new(size_t images);
void address_sets_free(address_sets *sets);

/* Adds ranges in order, and sets `held` to how many bytes of each were there already. */
void address_sets_add(address_sets *sets, uint32_t image, const int64_t *starts,
                      const int64_t *sizes, size_t count, int64_t *held);
void address_sets_clear(address_sets *sets, uint32_t image);

#endif
