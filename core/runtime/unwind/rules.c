#include "runtime/unwind/rules.h"

#include "runtime/sandbox.h"
#include "runtime/unwind/cfi.h"
#include "runtime/unwind/file_frames.h"
#include "runtime/unwind/tail_calls.h"

#include <sys/auxv.h>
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

static const void *covering(const void *description, uintptr_t address)
{
    return cfi_covers(description, address) ? description : NULL;
}

bool rules_indexed(uintptr_t address)
{
    struct dl_find_object module;
    return _dl_find_object(pointer_to(address), &module) == 0 &&
           cfi_covers(cfi_find(module.dlfo_eh_frame, address), address);
}

/* Most programs pass through the loader's entry, which has no unwind data anywhere. */
const void *rules_description(const struct dl_find_object *module, uintptr_t address,
                              note_buffer *buffer)
{
    const void *indexed = covering(cfi_find(module->dlfo_eh_frame, address), address);
    if (indexed || range_holds(loader_code, address))
        return indexed;
    return covering(file_frames_description(file_frames_of(module, buffer), address), address);
}

/* Looks backward for "mov %rsp,%rbp", in its two encodings. */
static bool sets_frame_pointer(uintptr_t start, uintptr_t pc)
{
    for (const uint8_t *code = pointer_to(pc - 3); (uintptr_t)code >= start; code--)
        if (code[0] == 0x48 &&
            ((code[1] == 0x89 && code[2] == 0xe5) || (code[1] == 0x8b && code[2] == 0xec)))
            return true;
    return false;
}

/* A function that leaves bp alone has an outer function's in it, and to follow that would skip the
 * callers in between. Without a symbol, the function may start as early as the last one that has
 * unwind data ends. */
static uint32_t rule_without_data(const struct dl_find_object *module, uintptr_t pc,
                                  note_buffer *buffer)
{
    enum { MAX_SEARCHED = 1 << 16, ENTRY_SIZE = 48 };
    const loaded_segment code = module_segment(module, pc - 1);
    if (range_holds(loader_code, pc) || pc - 1 >= code.end)
        return RULE_GUESSED;
    /* A sample in a linkage table, which LLD does not describe. */
    if ((pc - 1) % WORD == 0 && code.end - pc >= STUB_SIZE && pc - code.start >= CALL_SIZE &&
        *(const uint8_t *)pointer_to(pc - CALL_SIZE) != CALL_OPCODE && calls_stub_slot(pc - 1))
        return RULE_FROM_SP | WORD;
    const uintptr_t function = file_frames_function(file_frames_of(module, buffer), pc - 1);
    const uintptr_t start = function ?: cfi_extent_of(cfi_find(module->dlfo_eh_frame, pc - 1)).end;
    const uintptr_t lowest = start > code.start ? start : code.start;
    /* The program's entry clears bp, which ends the stack. */
    if (pc - lowest > MAX_SEARCHED || pc - getauxval(AT_ENTRY) < ENTRY_SIZE)
        return RULE_GUESSED;
    return sets_frame_pointer(lowest, pc) ? RULE_GUESSED : RULE_LOST;
}

static uint32_t find_rule(const struct dl_find_object *module, uintptr_t pc, note_buffer *buffer)
{
    const uint32_t indexed = cfi_rule(cfi_find(module->dlfo_eh_frame, pc - 1), pc - 1);
    if (indexed != RULE_GUESSED)
        return indexed;
    const void *description = rules_description(module, pc - 1, buffer);
    if (description)
        return cfi_rule(description, pc - 1);
    /* No call led here: the start of a function was planted below a coroutine's first frame. */
    if (rules_description(module, pc, buffer))
        return RULE_OUTERMOST;
    return rule_without_data(module, pc, buffer);
}

bool rules_learn(uintptr_t pc, const void *caller, uint32_t *rule, note_buffer *buffer)
{
    struct dl_find_object module;
    const module_kind kind = modules_find(pc - 1, &module, buffer);
    if (kind == MODULE_NONE)
        return false;
    if (kind == MODULE_USER) {
        const call_note note = calls_describe(&module, pc, caller, buffer);
        unwind_send_note(&note, sizeof note, false);
    }
    *rule = find_rule(&module, pc, buffer);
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
