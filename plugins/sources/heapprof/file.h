/* A Mono heap-prof file of format version 6, and the tables at its end.
 *
 *     header | records ... | end mark | tables | the offset of the tables
 *
 * Integers are little-endian, and times are milliseconds. Offsets in the file have lost all but
 * their low 32 bits. */
#ifndef HEAPPROF_FILE_H
#define HEAPPROF_FILE_H

#include <endian.h>
#include <stdint.h>
#include <yprof/support/array.h>

enum { HEADER_BYTES = 20, BACKTRACE_DEPTH = 5 };

#define END_MARK UINT32_MAX
#define SPECIAL_BIT 0x80000000U
/* Stored offsets repeat after this many bytes. */
#define OFFSET_WRAP ((uint64_t)1 << 32)

typedef enum special_kind { SPECIAL_GC, SPECIAL_RESIZE, SPECIAL_CHECKPOINT } special_kind;

typedef struct heapprof_type {
    const char *name;
    int64_t peak_bytes; /* bytes; negative if the writer's counter overflowed */
} heapprof_type;

typedef struct heapprof_backtrace {
    uint32_t depth;
    uint32_t methods[BACKTRACE_DEPTH]; /* innermost first */
} heapprof_backtrace;

typedef struct heapprof_context {
    uint32_t type, size, backtrace;
} heapprof_context;

/* An entry of the timeline, which lists every record but the allocations. */
typedef struct heapprof_special {
    uint32_t time;
    special_kind kind;
    uint32_t size; /* of the heap, after a resize */
    uint32_t offset;
} heapprof_special;

/* Every index in the tables has been checked. */
typedef struct heapprof_file {
    int fd;
    bool has_tables;      /* a program that was killed wrote none */
    uint64_t records_end; /* after the end mark, or else the size of the file */

    YPROF_ARRAY(heapprof_type) types;
    YPROF_ARRAY(const char *) methods;
    YPROF_ARRAY(heapprof_backtrace) backtraces;
    YPROF_ARRAY(heapprof_context) contexts;
    YPROF_ARRAY(heapprof_special) timeline;
    char *text;
} heapprof_file;

/* Close it even if this fails. */
bool heapprof_open(heapprof_file *self, const char *path, yprof_error *error);
void heapprof_close(heapprof_file *self);

/* Reads exactly these bytes. */
bool heapprof_read_at(const heapprof_file *self, uint64_t offset, void *into, size_t size,
                      yprof_error *error);

#define fail_at(error, offset, format, ...)                                                        \
    yprof_fail(error, "offset %llu: " format, (unsigned long long)(offset), ##__VA_ARGS__)

static inline uint32_t word_at(const void *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return le32toh(word);
}

static inline uint64_t long_at(const void *bytes)
{
    return word_at(bytes) | (uint64_t)word_at((const char *)bytes + 4) << 32;
}

#endif
