/* Writes t.heapprof in the test's scratch folder, as the original writer would, faults included. */
#ifndef TESTS_HEAPPROF_TEST_FILE_H
#define TESTS_HEAPPROF_TEST_FILE_H

#include "reader.h"

/* The contexts. The last two have different types of one name. */
enum { SMALL, HUGE, TWIN, OTHER_TWIN, CONTEXTS, SMALL_BYTES = 24, HUGE_BYTES = 1 << 30 };

typedef struct object {
    uint64_t offset;
    uint32_t time, context;
} object;

void write_header(void);
uint64_t write_offset(void);
void write_word(uint32_t word);
object write_allocation(uint32_t time, uint32_t context);
void write_collection(uint32_t time, const object *freed, size_t count);
void write_resize(uint32_t time, uint64_t size);
void write_checkpoint(uint32_t time);
/* Checkpoints that are mostly holes, up to exactly this offset. */
void write_filler(uint32_t time, uint64_t offset);
/* Ends the file, and returns the offset of its tables. */
uint64_t write_tables(void);
/* Ends the file without tables, as when the program is killed. */
void close_file(void);

/* Changes the finished file. */
void patch_file(uint64_t offset, uint32_t word);

/* Reads t.heapprof from its first record to its end mark. */
void read_whole(const heapprof_visitor *visitor);

#endif
