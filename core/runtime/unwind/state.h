/* One thread's unwinder, and the two ways to fill it. */
#ifndef CORE_RUNTIME_UNWIND_STATE_H
#define CORE_RUNTIME_UNWIND_STATE_H

#include "runtime/unwind/loaded_modules.h"
#include "runtime/unwind/memo.h"

enum { PAGE_BITS = 12, KNOWN_PAGES = 256, MAX_GUARDS_PER_FRAME = 3 };

/* The registers that unwinding needs, as a function sees them when its callee returns. */
typedef struct registers {
    uintptr_t sp, pc, bp;
} registers;

typedef struct stack_frame {
    registers at;
    uint32_t rule;
    uint16_t guards; /* how many guards cover the frames from here outward */
    bool needs_bp;   /* those frames depend on the value of bp in this one */
} stack_frame;

/* A word that a walk read, and its value. While all guards hold, another walk would find the same
 * frames. */
typedef struct guard {
    uintptr_t address, value;
} guard;

/* Mapped on demand: only the ends of the arrays that a thread reaches take memory. */
struct unwinder {
    uint32_t depth;
    uint32_t unloads;        /* module_unloads when the last stack was taken */
    bool too_deep;           /* the last stack lacks its outer frames */
    const void *interrupted; /* the ucontext_t that the walk under way began at, or NULL */
    uintptr_t readable_pages[KNOWN_PAGES];
    stack_memo memo;
    /* The last stack lies at 1 to `depth`, outermost first. A walk collects from the end down. */
    stack_frame stack[UNWIND_MAX_FRAMES + 1];
    guard guards[UNWIND_MAX_FRAMES * MAX_GUARDS_PER_FRAME + 1];
    uint64_t added[UNWIND_MAX_FRAMES];
    note_buffer note;
};

static inline uintptr_t word_at(uintptr_t address)
{
    return *(const uintptr_t *)pointer_to(address);
}

/* The return address in a frame of YPROF_CALLER. */
static inline uintptr_t caller_pc(const void *caller)
{
    return ((const uintptr_t *)caller)[1];
}

/* x86-64 only. */
static inline registers caller_registers(const void *caller)
{
    return (registers){(uintptr_t)caller + WORD + WORD, caller_pc(caller),
                       word_at((uintptr_t)caller)};
}

/* x86-64 only: cached rules, and reuse of the last stack. */
unwind_delta walk_capture(unwinder *self, const void *caller);
/* The same from any instruction. */
unwind_delta walk_from(unwinder *self, registers at);
/* Ends the program unless libgcc finds the stack that walk_capture just did, and so has memo_find,
 * if it has `found` any. */
void walk_compare(const unwinder *self, const void *caller, const uint64_t *found);

#endif
