/* Tells a nested call from one that a signal handler makes. */
#include "runtime/unwind/cfi.h"
#include "runtime/unwind/libgcc.h"
#include "runtime/unwind/rules.h"

#ifdef __x86_64__

/* Caching a rule would need its module's notes sent first. */
static uint32_t rule_at(uintptr_t pc)
{
    uint32_t rule = RULE_GUESSED;
    struct dl_find_object module;
    if (!rules_cached(pc, &rule) && _dl_find_object(pointer_to(pc - 1), &module) == 0)
        rule = cfi_rule(cfi_find(module.dlfo_eh_frame, pc - 1), pc - 1);
    return rule;
}

bool unwind_reaches(const void *caller, const void *place)
{
    const uintptr_t wanted = (uintptr_t)place;
    for (registers at = caller_registers(caller);;) {
        const uint32_t rule = rule_at(at.pc);
        const rule_kind kind = rule_kind_of(rule);
        if (kind == RULE_SIGNAL || kind == RULE_OUTERMOST || wanted < at.sp)
            return false;
        const uintptr_t base = rule_base(rule, at.sp, at.bp);
        if ((kind != RULE_FROM_SP && kind != RULE_FROM_BP) || base <= at.sp || wanted < base)
            return true;
        const uintptr_t below = rule_bp_distance(rule);
        at = (registers){base, word_at(base - WORD), below ? word_at(base - WORD - below) : at.bp};
    }
}

#else

typedef struct place_search {
    uintptr_t wanted;
    bool interrupted;
} place_search;

static bool pass_frame(void *context, const libgcc_frame *frame)
{
    place_search *search = context;
    search->interrupted = frame->interrupted;
    return !frame->interrupted && frame->sp <= search->wanted;
}

bool unwind_reaches(const void *caller, const void *place)
{
    place_search search = {(uintptr_t)place};
    libgcc_walk(caller, pass_frame, &search);
    return caller < place && !search.interrupted;
}

#endif
