/* The fast path. A walk goes outward only until it meets a frame of the last stack. It then rereads
 * the words that led outward from there, its guards. Those loads are independent, whereas each step
 * of a walk waits for the one before. If they all hold, the rest of the stack is the same. */
#include "runtime/unwind/step.h"

#ifdef __x86_64__

/* A stack that is too deep is cut well short of the limit, and that cut serves until the stack
 * reaches the limit again or shrinks to MIN_CUT_DEPTH. A cut that moved with every call would
 * make every stack a new one, from its root. */
enum { DEPTH_AFTER_CUT = 13312, MIN_CUT_DEPTH = 10240 };

/* The sp of the root and of a cut's mark: above every frame, so never matched. */
#define NO_SP UINTPTR_MAX

_Static_assert(UNWIND_MAX_FRAMES < UINT16_MAX / MAX_GUARDS_PER_FRAME, "guard counts are 16 bits");

/* For a step that depends on more than the stack, and so must be repeated in every walk. */
static guard failing_guard(void)
{
    static const uintptr_t zero;
    return (guard){(uintptr_t)&zero, 1};
}

/* Returns how many guards lie outward of the first one that fails, plus one; 0 if all hold. The
 * order matters: only while the inner ones hold is an outer one known to be on the stack. */
static inline size_t first_failing_guard(const guard *guards, size_t count)
{
    for (; count >= 2; count -= 2) {
        if (word_at(guards[count - 1].address) != guards[count - 1].value)
            return count;
        if (word_at(guards[count - 2].address) != guards[count - 2].value)
            return count - 1;
    }
    /* The first guard is the root's. Rereading it even when `count` is 0 saves a branch. */
    return word_at(guards[0].address) != guards[0].value;
}

__attribute__((noinline)) static size_t guard_unusual_step(guard *next, stack_frame *frame)
{
    const stack_frame *outer = frame - 1;
    const rule_kind kind = rule_kind_of(frame->rule);
    frame->needs_bp = kind != RULE_OUTERMOST;
    if (outer->at.sp == NO_SP) {
        frame->needs_bp &= kind != RULE_FROM_SP;
        return 0;
    }
    if (kind != RULE_GUESSED && frame->rule != (RULE_REALIGNED | rule_offset(frame->rule))) {
        *next = failing_guard();
        return 1;
    }
    size_t count = 0;
    next[count++] = (guard){outer->at.sp - WORD, outer->at.pc};
    if (kind == RULE_GUESSED && rule_offset(frame->rule))
        frame->needs_bp = outer->needs_bp;
    else if (outer->needs_bp)
        next[count++] = (guard){frame->at.bp, outer->at.bp};
    if (kind == RULE_REALIGNED)
        next[count++] = (guard){frame->at.bp - rule_offset(frame->rule), outer->at.sp};
    return count;
}

/* Puts the collected frames on top of `kept`, outermost first, each with its guards. A saved bp
 * needs a guard only where an outer frame is addressed through it: elsewhere it is any variable. */
__attribute__((always_inline)) static inline unwind_delta
push_frames(unwinder *self, stack_frame *kept, const stack_frame *collected)
{
    const stack_frame *const end = &self->stack[UNWIND_MAX_FRAMES + 1];
    const unwind_delta delta = {(uint32_t)(kept - self->stack), (uint32_t)(end - collected),
                                self->added};
    self->depth = delta.detail + delta.added;
    size_t count = kept->guards;
    bool needs_bp = kept->needs_bp;
    bool at_root = kept->at.sp == NO_SP;
    for (stack_frame *frame = kept + 1; collected < end; frame++, collected++) {
        const uint32_t rule = collected->rule;
        const registers *outer = &frame[-1].at;
        frame->at.sp = collected->at.sp;
        frame->at.pc = collected->at.pc;
        frame->at.bp = collected->at.bp;
        frame->rule = rule;
        const uint32_t kind = rule & (RULE_KIND_MASK | RULE_GENERATED);
        if (__builtin_expect(kind - RULE_FROM_SP > RULE_FROM_BP - RULE_FROM_SP || at_root, 0)) {
            count += guard_unusual_step(&self->guards[count], frame);
            needs_bp = frame->needs_bp;
            at_root = frame->at.sp == NO_SP;
        } else {
            const uintptr_t below = rule_bp_distance(rule);
            self->guards[count++] = (guard){outer->sp - WORD, outer->pc};
            if (needs_bp && below) {
                self->guards[count++] = (guard){outer->sp - WORD - below, outer->bp};
                needs_bp = false;
            }
            needs_bp |= kind == RULE_FROM_BP;
            frame->needs_bp = needs_bp;
        }
        frame->guards = (uint16_t)count;
    }
    return delta;
}

static uint64_t *output_slot(unwinder *self, const stack_frame *collected)
{
    return &self->added[&self->stack[UNWIND_MAX_FRAMES] - collected];
}

/* Ends a walk that kept nothing. `beyond` is as step_carefully leaves it. */
__attribute__((noinline)) static unwind_delta replace_stack(unwinder *self, stack_frame *collected,
                                                            step_result ending, registers beyond)
{
    if (ending != STEP_END) {
        *--collected = (stack_frame){{NO_SP, FRAME_TRUNCATED}, RULE_OUTERMOST};
        *output_slot(self, collected) = FRAME_TRUNCATED;
    }
    self->too_deep = ending == STEP_TAKEN;
    self->stack[0].guards = 1;
    self->guards[0] = (guard){(uintptr_t)&self->stack[0].at.sp, NO_SP};
    if (beyond.sp) {
        self->guards[1] = (guard){beyond.sp - WORD, beyond.pc};
        self->stack[0].guards++;
    }
    return push_frames(self, self->stack, collected);
}

__attribute__((noinline)) static step_result step_slowly(unwinder *self, const void *caller,
                                                         stack_frame *frame, registers *outer)
{
    if (!rules_cached(frame->at.pc, &frame->rule))
        step_find_rule(self, caller, frame);
    if (frame->rule & RULE_GENERATED)
        *output_slot(self, frame) = frame->at.pc | FRAME_GENERATED;
    else if (rule_kind_of(frame->rule) == RULE_SIGNAL)
        *output_slot(self, frame) = FRAME_SIGNAL;
    return step_carefully(self, caller, frame, outer);
}

/* Whether the last stack holds from `*old` outward. If not, moves `*old` past what is wrong. */
static inline bool still_holds(const unwinder *self, stack_frame **old,
                               const stack_frame *collected)
{
    if (__builtin_expect(self->too_deep, 0) &&
        UNWIND_MAX_FRAMES - (collected - *old) < MIN_CUT_DEPTH) {
        *old -= *old - self->stack;
        return false;
    }
    const size_t wrong = first_failing_guard(self->guards, (*old)->guards);
    if (wrong == 0)
        return true;
    while ((*old)->guards >= wrong && *old > self->stack)
        --*old;
    return false;
}

__attribute__((always_inline)) static inline unwind_delta walk(unwinder *self, const void *caller,
                                                               registers at)
{
    const uint32_t unloads = atomic_load_explicit(&module_unloads, memory_order_acquire);
    if (__builtin_expect(self->unloads != unloads, 0)) {
        self->unloads = unloads;
        self->depth = 0;
        self->stack[0].at.sp = NO_SP;
    }
    stack_frame *old = &self->stack[self->depth];
    stack_frame *collected = &self->stack[UNWIND_MAX_FRAMES + 1];
    for (uint64_t *output = self->added;; output++) {
        while (old->at.sp < at.sp)
            old--;
        if (((old->at.sp ^ at.sp) | (old->at.pc ^ at.pc)) == 0 &&
            (!old->needs_bp || old->at.bp == at.bp) && still_holds(self, &old, collected))
            return push_frames(self, old, collected);
        if (__builtin_expect(collected - old <= 2, 0)) {
            if (old == self->stack)
                return replace_stack(self, &self->stack[UNWIND_MAX_FRAMES + 1 - DEPTH_AFTER_CUT],
                                     STEP_TAKEN, (registers){0});
            old--;
        }
        (--collected)->at = at;
        *output = at.pc;
        uint32_t rule = 0;
        if (__builtin_expect(rules_cached(at.pc, &rule) && step_quickly(self, rule, &at), 1)) {
            collected->rule = rule;
            continue;
        }
        registers outer;
        const step_result result = step_slowly(self, caller, collected, &outer);
        if (result != STEP_TAKEN)
            return replace_stack(self, collected, result, outer);
        at = outer;
    }
}

unwind_delta walk_capture(unwinder *self, const void *caller)
{
    return walk(self, caller, caller_registers(caller));
}

unwind_delta walk_from(unwinder *self, registers at)
{
    static const uintptr_t no_caller[2];
    return walk(self, no_caller, at);
}

#endif
