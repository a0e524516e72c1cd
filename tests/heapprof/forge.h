/* Writes t.heapprof in the test's scratch folder, as the original writer would, faults included. */
#ifndef TESTS_HEAPPROF_FORGE_H
#define TESTS_HEAPPROF_FORGE_H

#include "reader.h"

/* The contexts. The last two have different types of one name. */
enum { SMALL, HUGE, TWIN, OTHER_TWIN, CONTEXTS, SMALL_BYTES = 24, HUGE_BYTES = 1 << 30 };

typedef struct object {
    uint64_t offset;
    uint32_t time, context;
} object;

void forge_begin(void);
uint64_t forge_offset(void);
void forge_word(uint32_t word);
object forge_allocation(uint32_t time, uint32_t context);
void forge_collection(uint32_t time, const object *freed, size_t count);
void forge_resize(uint32_t time, uint64_t size);
void forge_checkpoint(uint32_t time);
/* Checkpoints that are mostly holes, up to exactly this offset. */
void forge_fill(uint32_t time, uint64_t offset);
/* Returns the offset of the tables. */
uint64_t forge_end(void);
/* As when the program is killed. */
void forge_cut(void);

/* Changes the finished file. */
void forge_patch(uint64_t offset, uint32_t word);

/* Reads t.heapprof from its first record to its end mark. */
void read_whole(const heapprof_visitor *visitor);

#endif
