/* Which functions jump to which, from x86-64 code: the ways that tail calls can have taken. */
#ifndef CORE_SYMBOLS_JUMPS_H
#define CORE_SYMBOLS_JUMPS_H

#include "symbols/code_file.h"

/* Functions are given by where they start. These stand for any allocator in another module, and for
 * all that a jump to another module or through a pointer may lead to. */
enum { ANY_ALLOCATOR = 1, ELSEWHERE };
enum { MAX_CHAIN = 8 };

/* The functions that left by a jump, outermost first. */
typedef struct jump_chain {
    uint64_t functions[MAX_CHAIN];
    uint32_t count;
    bool unknown_before, unknown_after; /* there are others, but the code does not tell which */
} jump_chain;

typedef struct jump_source {
    uint64_t address;
    size_t next; /* the index + 1 of another that has the same target, or 0 */
} jump_source;

/* A zeroed one is empty. Each part is filled in when it is first needed. */
typedef struct jump_index {
    YPROF_ARRAY(uint64_t) targets; /* a list for each function decoded, which ends in 0 */
    yprof_map decoded;             /* a function to its list's index + 1 */
    uint64_t low, size;            /* the code that the bitmaps cover, a bit for each byte */
    uint8_t *starts, *taken;       /* functions, and those that a pointer can lead to */
    bool has_sources;
    YPROF_ARRAY(jump_source) sources;
    yprof_map first_source; /* by target, as jump_source.next */
} jump_index;

void jumps_release(jump_index *self);

/* From a function that was called directly, which is the first of the chain, to the goal. */
jump_chain jumps_from(jump_index *self, code_file *code, uint64_t callee, uint64_t goal);
/* From a call through a pointer to the goal. Empty if the module has a pointer to the goal itself.
 * The way to an allocator is never named, since the pointer may come from another module, and a
 * wrapper on it does not count, since that would not be the site. */
jump_chain jumps_through_pointer(jump_index *self, code_file *code, uint64_t goal);

#endif
