#ifndef TESTS_FUZZ_RINGS_H
#define TESTS_FUZZ_RINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ring_result {
    int64_t allocations;
    bool complete;
} ring_result;

/* Writes the words into the rings of one image, half each, and has the host read them in two
 * drains. Aborts unless that makes a trace which can be read. */
ring_result record_rings(const uint64_t *words, size_t count);

#endif
