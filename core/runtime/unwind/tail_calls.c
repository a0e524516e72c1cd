#include "runtime/unwind/tail_calls.h"

#include "runtime/hooks/stubs.h"
#include "runtime/unwind/cfi.h"
#include "runtime/unwind/rules.h"
#include "runtime/unwind/state.h"

enum { CALL_OPCODE = 0xe8, CALL_SIZE = 5 };

static uintptr_t function_at(const struct dl_find_object *module, uintptr_t address)
{
    return cfi_function(cfi_find(module->dlfo_eh_frame, address), address);
}

/* An entry of the linkage table: [endbr64] [bnd] jmp *offset(%rip). */
static bool is_stub(const uint8_t *code)
{
    if (code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e)
        code += 4;
    code += code[0] == 0xf2;
    return code[0] == 0xff && code[1] == 0x25;
}

/* Instructions cannot be read backward. But bytes that only look like a direct call hardly ever
 * lead to the very start of a function. */
static uintptr_t direct_callee(const struct dl_find_object *module, uintptr_t pc)
{
    const uint8_t *call = pointer_to(pc - CALL_SIZE);
    const void *description = cfi_find(module->dlfo_eh_frame, pc - CALL_SIZE);
    if (cfi_rule(description, pc - CALL_SIZE) == RULE_GUESSED || call[0] != CALL_OPCODE)
        return 0;
    int32_t distance = 0;
    memcpy(&distance, call + 1, sizeof distance);
    const uintptr_t target = pc + (uintptr_t)distance;
    return function_at(module, target) == target && !is_stub(pointer_to(target)) ? target : 0;
}

/* The function that took YPROF_CALLER, found through the profiler's own frames; or 0. */
__attribute__((noinline)) static uintptr_t function_holding(const void *caller)
{
    registers at = caller_registers(__builtin_frame_address(0));
    for (struct dl_find_object module; _dl_find_object(pointer_to(at.pc), &module) == 0;) {
        const uint32_t rule = cfi_rule(cfi_find(module.dlfo_eh_frame, at.pc - 1), at.pc - 1);
        if (rule_kind_of(rule) != RULE_FROM_SP && rule_kind_of(rule) != RULE_FROM_BP)
            break;
        const uintptr_t base = rule_base(rule, at.sp, at.bp);
        if (base > (uintptr_t)caller)
            return function_at(&module, at.pc - 1);
        const uintptr_t below = rule_bp_distance(rule);
        at = (registers){base, word_at(base - WORD), below ? word_at(base - WORD - below) : at.bp};
    }
    return 0;
}

call_note calls_describe(const struct dl_find_object *module, uintptr_t pc, const void *caller)
{
    call_note note = {NOTE_CALL, pc, function_at(module, pc - 1), direct_callee(module, pc)};
    /* The function that asks for the stack of its caller is left out on purpose, and so is the one
     * that it is a hook on. */
    if (note.callee && pc == caller_pc(caller)) {
        const uintptr_t asking = function_holding(caller);
        note.callee = asking && asking != note.callee && !stubs_find(note.callee) ? note.callee : 0;
    }
    return note;
}
