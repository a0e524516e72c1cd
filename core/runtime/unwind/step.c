#include "runtime/unwind/step.h"

#ifdef __x86_64__

#include "runtime/hooks/stubs.h"
#include "runtime/own_memory.h"
#include "runtime/sandbox.h"
#include "runtime/unwind/cfi.h"
#include "runtime/unwind/libgcc.h"

#include <pthread.h>
#include <ucontext.h>

/* A value further up the stack than this is not taken for a frame pointer. */
enum { MAX_GUESSED_FRAME = 1 << 20 };

extern void *__libc_stack_end;

/* Where a sandbox forbids the test, only the rest of the thread's own stack is read. Its descriptor
 * lies at the top of that, except in the main thread. */
static bool is_readable(uintptr_t address)
{
    enum { USUAL_STACK = 8 << 20 };
    if (sandbox_allows(CALLS_SIGNAL_MASK))
        return memory_is_readable(address);
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    const uintptr_t top = here < pthread_self() ? pthread_self() : (uintptr_t)__libc_stack_end;
    return top - here < USUAL_STACK && address - here <= top - here;
}

static bool read_word(unwinder *self, uintptr_t address, uintptr_t *value)
{
    if (address % WORD)
        return false;
    if (!seen_readable(self, address)) {
        const uintptr_t page = address >> PAGE_BITS;
        const uintptr_t page_in_use = self->stack[UNWIND_MAX_FRAMES].at.sp - WORD;
        if (page != page_in_use >> PAGE_BITS && !is_readable(address))
            return false;
        self->readable_pages[page % KNOWN_PAGES] = ~page;
    }
    *value = word_at(address);
    return true;
}

static bool inside_libgcc(const unwinder *self, const stack_frame *frame)
{
    for (; frame <= &self->stack[UNWIND_MAX_FRAMES]; frame++)
        if (libgcc_may_be_locked(frame->at.pc))
            return true;
    return false;
}

void step_find_rule(unwinder *self, const void *caller, stack_frame *frame)
{
    if (rules_learn(frame->at.pc, caller, &frame->rule, &self->note))
        return;
    const uintptr_t address = frame->at.pc - 1;
    const bool locked = inside_libgcc(self, frame);
    /* The next walk can ask libgcc, so it must not reuse this guess. A stale count prevents that.
     */
    if (locked)
        self->unloads = module_unloads - 1;
    const void *description = locked ? NULL : libgcc_registered(address);
    frame->rule = cfi_rule(description, address) | RULE_GENERATED;
}

static step_result step_to_base(unwinder *self, registers at, uintptr_t base, uintptr_t bp_slot,
                                registers *outer)
{
    if (base <= at.sp || (bp_slot && !read_word(self, bp_slot, &at.bp)) ||
        !read_word(self, base - WORD, &at.pc))
        return STEP_LOST;
    *outer = (registers){base, at.pc, at.bp};
    if (may_be_code(at.pc))
        return STEP_TAKEN;
    return at.pc ? STEP_LOST : STEP_END;
}

static step_result step_by_guess(unwinder *self, const stack_frame *frame, registers *outer)
{
    const registers at = frame->at;
    /* The ABI's mark for the outermost frame. Generated code may use the register for anything. */
    if (at.bp == 0 && !(frame->rule & RULE_GENERATED))
        return STEP_END;
    if (at.bp - at.sp > MAX_GUESSED_FRAME)
        return STEP_LOST;
    const step_result result = step_to_base(self, at, at.bp + WORD + WORD, at.bp, outer);
    return result == STEP_TAKEN ? STEP_TAKEN : STEP_LOST;
}

static step_result step_over_signal(unwinder *self, uintptr_t context, registers *outer)
{
    const uintptr_t saved = context + offsetof(ucontext_t, uc_mcontext.gregs);
    registers at;
    if (!read_word(self, saved + sizeof(greg_t) * REG_RSP, &at.sp) ||
        !read_word(self, saved + sizeof(greg_t) * REG_RBP, &at.bp) ||
        !read_word(self, saved + sizeof(greg_t) * REG_RIP, &at.pc) || !may_be_code(at.pc))
        return STEP_LOST;
    *outer = (registers){at.sp, stubs_original_pc(at.pc) + 1, at.bp};
    return STEP_TAKEN;
}

typedef struct caller_search {
    registers callee, found;
    bool wants_bp, passed_callee;
} caller_search;

static bool find_caller(void *context, const libgcc_frame *frame)
{
    caller_search *search = context;
    if (search->passed_callee) {
        search->found = (registers){frame->sp, frame->pc, search->callee.bp};
        if (search->wants_bp)
            search->found.bp = _Unwind_GetGR(frame->context, REGISTER_BP);
        return false;
    }
    search->passed_callee = frame->sp == search->callee.sp && frame->pc == search->callee.pc;
    return true;
}

static step_result step_through_libgcc(unwinder *self, const void *caller, const stack_frame *frame,
                                       registers *outer)
{
    const registers at = frame->at;
    caller_search search = {at, .wants_bp = rule_offset(frame->rule) == 0};
    if (!inside_libgcc(self, frame))
        libgcc_walk(caller, find_caller, &search);
    if (!may_be_code(search.found.pc))
        return search.passed_callee ? STEP_END : STEP_LOST;
    /* GCC's data for a realigning function says that the caller's bp lies at bp, even once the
     * epilogue has restored it. That holds only while bp points into the frame. */
    if (!search.wants_bp && at.bp >= at.sp && at.bp < search.found.sp)
        read_word(self, at.bp, &search.found.bp);
    *outer = search.found;
    return STEP_TAKEN;
}

step_result step_carefully(unwinder *self, const void *caller, const stack_frame *frame,
                           registers *outer)
{
    const registers at = frame->at;
    const uintptr_t offset = rule_offset(frame->rule);
    const uintptr_t below = rule_bp_distance(frame->rule);
    uintptr_t base = rule_base(frame->rule, at.sp, at.bp);
    *outer = (registers){0};
    switch (rule_kind_of(frame->rule)) {
    case RULE_FROM_SP:
    case RULE_FROM_BP:
        return step_to_base(self, at, base, below ? base - WORD - below : 0, outer);
    case RULE_REALIGNED:
        if (!read_word(self, at.bp - offset, &base))
            return STEP_LOST;
        return step_to_base(self, at, base, at.bp, outer);
    case RULE_GUESSED:
        return step_by_guess(self, frame, outer);
    case RULE_SIGNAL:
        return step_over_signal(self, at.sp, outer);
    case RULE_OTHER:
        return step_through_libgcc(self, caller, frame, outer);
    default:
        return STEP_END;
    }
}

#endif
