/* Finds what covers an address, among ranges that are added once and then searched often. */
#ifndef CORE_SYMBOLS_RANGES_H
#define CORE_SYMBOLS_RANGES_H

#include <stdint.h>
#include <yprof/support/array.h>

typedef struct code_range {
    uint64_t start, end;
    uint64_t max_end; /* the highest end of this range and all before it */
    size_t value;
} code_range;

/* A zeroed one is empty. */
typedef struct range_index {
    YPROF_ARRAY(code_range) ranges;
    size_t sorted;
} range_index;

void ranges_add(range_index *index, uint64_t start, uint64_t end, size_t value);

/* The covering range that starts last, or NULL. */
const code_range *ranges_find(range_index *index, uint64_t address);
/* The next covering range, which starts there too or earlier; or NULL. */
const code_range *ranges_next(const range_index *index, const code_range *found, uint64_t address);

void ranges_release(range_index *index);

#endif
