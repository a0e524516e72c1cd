/* From a frame to its caller's on x86-64. Unwind data can be missing or wrong, and a coroutine's
 * stack can end in anything, so nothing is read from a page that has not been seen readable. */
#ifndef CORE_RUNTIME_UNWIND_STEP_H
#define CORE_RUNTIME_UNWIND_STEP_H

#include "runtime/unwind/rules.h"
#include "runtime/unwind/state.h"

enum { LOWEST_CODE = RULE_SETS, ADDRESS_BITS = 56 };

typedef enum step_result {
    STEP_TAKEN,
    STEP_END,  /* there is no caller */
    STEP_LOST, /* there may be one, but nothing leads to it */
} step_result;

static inline bool may_be_code(uintptr_t pc)
{
    return pc - LOWEST_CODE < (1ULL << ADDRESS_BITS) - LOWEST_CODE;
}

static inline bool seen_readable(const unwinder *self, uintptr_t address)
{
    const uintptr_t page = address >> PAGE_BITS;
    return self->readable_pages[page % KNOWN_PAGES] == ~page;
}

/* The step of nearly every frame. False, with nothing changed, if step_carefully is needed. */
static inline bool step_quickly(const unwinder *self, uint32_t rule, registers *at)
{
    uintptr_t base = at->sp + rule_offset(rule);
    if (__builtin_expect(rule_kind_of(rule) != RULE_FROM_SP, 0)) {
        base = at->bp + rule_offset(rule);
        if (rule_kind_of(rule) != RULE_FROM_BP || base <= at->sp || base % WORD)
            return false;
    }
    /* Without a branch on whether bp was saved, which follows no pattern. */
    const uintptr_t below = rule_bp_distance(rule);
    const uintptr_t bp_slot = base - WORD - below;
    if (__builtin_expect(!seen_readable(self, base - WORD) || !seen_readable(self, bp_slot), 0))
        return false;
    const uintptr_t pc = word_at(base - WORD);
    const uintptr_t saved_bp = word_at(bp_slot);
    if (__builtin_expect(!may_be_code(pc), 0))
        return false;
    *at = (registers){base, pc, below ? saved_bp : at->bp};
    return true;
}

/* The frames that a walk has collected lie from `frame` to the end of the unwinder's stack. */

/* Sets the rule of a frame that the cache does not know. */
void step_find_rule(unwinder *self, const void *caller, stack_frame *frame);

/* Any step. If a return address is what ends the stack, `outer` tells where it lay and what it
 * was; otherwise its sp is then 0. */
step_result step_carefully(unwinder *self, const void *caller, const stack_frame *frame,
                           registers *outer);

#endif
