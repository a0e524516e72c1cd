#include "runtime/unwind/rules.h"

#include "runtime/sandbox.h"
#include "runtime/unwind/cfi.h"
#include "runtime/unwind/tail_calls.h"

#include <sys/mman.h>

__attribute__((aligned(4096))) _Atomic uint64_t rule_cache[RULE_SETS][RULE_WAYS];

/* A full set evicts a random way, so that no pattern of calls keeps missing. */
static void cache_rule(uintptr_t pc, uint32_t rule)
{
    static _Atomic uint32_t evictions;
    _Atomic uint64_t *set = rule_cache[pc % RULE_SETS];
    const uint64_t entry = (uint64_t)pc >> RULE_SET_BITS << RULE_BITS | rule;
    if (entry >> RULE_BITS != pc >> RULE_SET_BITS)
        return;
    for (int way = 0; way < RULE_WAYS; way++) {
        uint64_t vacant = 0;
        if (atomic_compare_exchange_strong(&set[way], &vacant, entry))
            return;
    }
    set[(evictions++ * 0x9e3779b9U >> 16) % RULE_WAYS] = entry;
}

bool rules_learn(uintptr_t pc, const void *caller, uint32_t *rule, note_buffer *buffer)
{
    struct dl_find_object module;
    const module_kind kind = modules_find(pc - 1, &module, buffer);
    if (kind == MODULE_NONE)
        return false;
    if (kind == MODULE_USER) {
        const call_note note = calls_describe(&module, pc, caller);
        unwind_send_note(&note, sizeof note, false);
    }
    *rule = cfi_rule(cfi_find(module.dlfo_eh_frame, pc - 1), pc - 1);
    /* No call led here: the start of a function was planted below a coroutine's first frame. */
    if (*rule == RULE_GUESSED && cfi_rule(cfi_find(module.dlfo_eh_frame, pc), pc) != RULE_GUESSED)
        *rule = RULE_OUTERMOST;
    cache_rule(pc, *rule);
    return true;
}

void rules_clear(void)
{
    if (sandbox_allows(CALLS_MEMORY) &&
        madvise((void *)rule_cache, sizeof rule_cache, MADV_DONTNEED) == 0)
        return;
    /* The program has locked its memory, or forbids the call. */
    for (size_t set = 0; set < RULE_SETS; set++)
        for (int way = 0; way < RULE_WAYS; way++)
            atomic_store_explicit(&rule_cache[set][way], 0, memory_order_relaxed);
}
