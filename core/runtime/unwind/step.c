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

/* libgcc takes a lock and calls malloc. A signal may have interrupted either in any module. */
static bool must_avoid_libgcc(const unwinder *self, const stack_frame *frame)
{
    for (const stack_frame *each = frame; each <= &self->stack[UNWIND_MAX_FRAMES]; each++)
        if (libgcc_may_be_locked(each->at.pc) ||
            (self->interrupted && each != frame && !(each->rule & RULE_GENERATED)))
            return true;
    return false;
}

/* The next walk may get further, so it must not reuse this one. A stale count prevents that. */
static void prevent_reuse(unwinder *self)
{
    self->unloads = module_unloads - 1;
}

/* CPython calls each function through a copy of this code, which leaves bp alone, and most builds
 * have no frame pointer in it. The cheap test comes first: the copy's caller lies in a module. */
__attribute__((noinline)) static bool is_python_trampoline(unwinder *self, registers at)
{
    /* call *%rcx; add $8, %rsp; ret */
    static const uint8_t code[] = {0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3};
    const uintptr_t call = at.pc - 2;
    uintptr_t caller = 0;
    struct dl_find_object module;
    return read_word(self, at.sp + WORD, &caller) &&
           _dl_find_object(pointer_to(caller), &module) == 0 && is_readable(call) &&
           __builtin_memcmp(pointer_to(call), code, sizeof code) == 0;
}

void step_find_rule(unwinder *self, const void *caller, stack_frame *frame)
{
    if (rules_learn(frame->at.pc, caller, &frame->rule, &self->note))
        return;
    const uintptr_t address = frame->at.pc - 1;
    const bool locked = must_avoid_libgcc(self, frame);
    if (locked)
        prevent_reuse(self);
    const void *description = locked ? NULL : libgcc_registered(address);
    frame->rule = cfi_rule(description, address) | RULE_GENERATED;
    if (!description && is_python_trampoline(self, frame->at))
        frame->rule |= 2 * WORD;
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
    if (!must_avoid_libgcc(self, frame))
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

static bool read_for_cfi(void *self, uintptr_t address, uintptr_t *value)
{
    return read_word(self, address, value);
}

static bool step_by_cfi(unwinder *self, const stack_frame *frame, cfi_registers *all)
{
    struct dl_find_object module;
    const uintptr_t address = frame->at.pc - 1;
    return _dl_find_object(pointer_to(address), &module) == 0 &&
           cfi_step(rules_description(&module, address, &self->note), address, all, read_for_cfi,
                    self);
}

/* With the frame's sp and bp added to the registers that are known. */
static step_result step_with_registers(unwinder *self, const stack_frame *frame, cfi_registers *all,
                                       registers *outer)
{
    all->values[REGISTER_SP] = frame->at.sp;
    all->values[REGISTER_BP] = frame->at.bp;
    all->known |= 1U << REGISTER_SP | 1U << REGISTER_BP;
    if (!step_by_cfi(self, frame, all) || !may_be_code(all->values[REGISTER_PC])) {
        prevent_reuse(self);
        return STEP_LOST;
    }
    *outer =
        (registers){all->values[REGISTER_SP], all->values[REGISTER_PC], all->values[REGISTER_BP]};
    return STEP_TAKEN;
}

/* libgcc cannot get past a frame that is described only in its module's file. */
__attribute__((noinline)) static step_result
step_unusually(unwinder *self, const void *caller, const stack_frame *frame, registers *outer)
{
    for (const stack_frame *each = frame; each <= &self->stack[UNWIND_MAX_FRAMES]; each++)
        if (!(each->rule & RULE_GENERATED) && !rules_indexed(each->at.pc - 1))
            return step_with_registers(self, frame, &(cfi_registers){0}, outer);
    return step_through_libgcc(self, caller, frame, outer);
}

/* An interrupted function may find its caller through any register, as may the lazy binder. So the
 * steps from the signal to this frame are taken again, with all the registers that are known. */
__attribute__((noinline)) static step_result
step_from_signal(unwinder *self, const stack_frame *frame, registers *outer)
{
    enum { MAX_REPEATED_STEPS = 32 };
    static const uint8_t saved_at[REGISTER_PC] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    };
    const ucontext_t *context = self->interrupted;
    cfi_registers all = {.known = (1U << REGISTER_PC) - 1};
    for (int number = 0; number < REGISTER_PC; number++)
        all.values[number] = (uintptr_t)context->uc_mcontext.gregs[saved_at[number]];
    const stack_frame *inner = &self->stack[UNWIND_MAX_FRAMES];
    while (inner > frame && inner - frame < MAX_REPEATED_STEPS && step_by_cfi(self, inner, &all))
        inner--;
    if (inner > frame)
        all.known = 0;
    return step_with_registers(self, frame, &all, outer);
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
        return offset ? step_to_base(self, at, at.sp + offset, 0, outer)
                      : step_by_guess(self, frame, outer);
    case RULE_SIGNAL:
        return step_over_signal(self, at.sp, outer);
    case RULE_OTHER:
        return self->interrupted ? step_from_signal(self, frame, outer)
                                 : step_unusually(self, caller, frame, outer);
    case RULE_LOST:
        return STEP_LOST;
    default:
        return STEP_END;
    }
}

#endif
