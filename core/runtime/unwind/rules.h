/* How to get from a frame to its caller's, by return address, in a cache that all threads share.
 * "Base" is DWARF's canonical frame address: the caller's stack pointer. */
#ifndef CORE_RUNTIME_UNWIND_RULES_H
#define CORE_RUNTIME_UNWIND_RULES_H

#include "runtime/unwind/loaded_modules.h"

typedef enum rule_kind {
    RULE_OUTERMOST,
    RULE_FROM_SP,   /* the base is sp plus the offset */
    RULE_FROM_BP,   /* the base is bp plus the offset */
    RULE_REALIGNED, /* the base is stored at bp minus the offset, and the caller's bp at bp */
    RULE_GUESSED,   /* no unwind data: the base is sp plus any offset, else follow the frame pointer
                     */
    RULE_SIGNAL,    /* a ucontext lies at sp */
    RULE_OTHER, /* it takes all the unwind data; an offset says that a realignment is half done */
    RULE_LOST,  /* there is neither unwind data nor a frame pointer */
} rule_kind;

/* A rule is one word: its kind, an offset in bytes, and how many words below the return address
 * the caller's bp is saved (0 if it is still in its register). */
enum {
    RULE_KIND_MASK = 7,
    RULE_OFFSET_MASK = 0xfffff8,
    RULE_BP_SHIFT = 24,
    RULE_BP_MASK = 0x7f,
    RULE_BITS = 31,
};
/* The code belongs to no module. It may change at any time, so its rule is never cached. */
#define RULE_GENERATED (1U << RULE_BITS)

static inline rule_kind rule_kind_of(uint32_t rule)
{
    return (rule_kind)(rule & RULE_KIND_MASK);
}

static inline uintptr_t rule_offset(uint32_t rule)
{
    return rule & RULE_OFFSET_MASK;
}

/* For RULE_FROM_SP and RULE_FROM_BP. */
static inline uintptr_t rule_base(uint32_t rule, uintptr_t sp, uintptr_t bp)
{
    return (rule_kind_of(rule) == RULE_FROM_SP ? sp : bp) + rule_offset(rule);
}

static inline uintptr_t rule_bp_distance(uint32_t rule)
{
    return (rule >> RULE_BP_SHIFT & RULE_BP_MASK) * sizeof(uintptr_t);
}

/* An address's low bits choose a set. An entry holds the other bits above the rule, so that one
 * load gets both. */
enum { RULE_SET_BITS = 14, RULE_SETS = 1 << RULE_SET_BITS, RULE_WAYS = 4 };

UNWIND_SHARED _Atomic uint64_t rule_cache[RULE_SETS][RULE_WAYS];

static inline bool rules_cached(uintptr_t pc, uint32_t *rule)
{
    _Atomic uint64_t *set = rule_cache[pc % RULE_SETS];
#pragma GCC unroll 4
    for (int way = 0; way < RULE_WAYS; way++) {
        const uint64_t entry = atomic_load_explicit(&set[way], memory_order_acquire);
        if (__builtin_expect(entry >> RULE_BITS == pc >> RULE_SET_BITS, 1)) {
            *rule = (uint32_t)entry & ~RULE_GENERATED;
            return true;
        }
    }
    return false;
}

/* As cfi_find, but where the module's index has nothing for the address, from its file. */
const void *rules_description(const struct dl_find_object *module, uintptr_t address,
                              note_buffer *buffer);

/* Whether the address has unwind data in its module's index, where libgcc finds it. */
bool rules_indexed(uintptr_t address);

/* Finds and caches the rule for a frame outside `caller` that lies in a module. False for other
 * code. */
bool rules_learn(uintptr_t pc, const void *caller, uint32_t *rule, note_buffer *buffer);

void rules_clear(void);

#endif
