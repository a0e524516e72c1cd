/* The code that one process image has mapped, from its unwinder's notes. Loop thread. */
#ifndef CORE_SYMBOLS_ADDRESS_SPACE_H
#define CORE_SYMBOLS_ADDRESS_SPACE_H

#include "symbols/generated_code.h"
#include "symbols/resolver.h"

typedef struct address_space {
    yprof_map locations; /* a frame's address to its location + 1 */
    struct mapped_code *code;
    generated_code *generated; /* NULL until it has any */
    bool has_call_notes;
} address_space;

void address_space_open(address_space *space, resolver *resolver, int64_t pid);
void address_space_close(address_space *space);

/* Right after opening: the image ran before that, or was forked from this other one. */
void address_space_ran_before(address_space *space);
void address_space_inherit(address_space *space, const address_space *parent);

/* Before each batch of its frames, once they have all been written. */
static inline void address_space_refresh(address_space *space)
{
    if (space->generated)
        generated_code_begin_round(space->generated);
}

/* Takes a note of unwind_note_fn, in order with the stacks. False if it is malformed. */
bool address_space_note(address_space *space, const void *note, size_t size);

uint32_t address_space_add(address_space *space, uint64_t frame);

/* The location of a frame of unwind_delta. Images that map the same file share its locations. */
static inline uint32_t address_space_location(address_space *space, uint64_t frame)
{
    const uint64_t known = yprof_map_get(&space->locations, frame);
    return known ? (uint32_t)(known - 1) : address_space_add(space, frame);
}

uint32_t address_space_add_child(address_space *space, uint32_t stack, uint32_t inner);
uint32_t address_space_add_callees(address_space *space, uint32_t stack);

/* As names_child, with the frames that tail calls have removed between the two. */
static inline uint32_t address_space_child(address_space *space, yprof_names *names, uint32_t stack,
                                           uint32_t inner)
{
    return space->has_call_notes ? address_space_add_child(space, stack, inner)
                                 : names_child(names, stack, inner);
}

/* The same after the innermost frame, on the way to an allocator. */
static inline uint32_t address_space_finish(address_space *space, uint32_t stack)
{
    return space->has_call_notes ? address_space_add_callees(space, stack) : stack;
}

/* Changes the end of a finished stack for a call that was no allocation, such as a wait. */
uint32_t address_space_refinish(address_space *space, uint32_t stack);

#endif
