#include "runtime/unwind/tail_calls.h"

#include "runtime/hooks/stubs.h"
#include "runtime/unwind/cfi.h"
#include "runtime/unwind/rules.h"
#include "runtime/unwind/state.h"

enum { INDIRECT_OPCODE = 0xff, CALL_VIA_RIP = 0x15, JUMP_VIA_RIP = 0x25, LONGEST_CALL = 7 };

/* With a buffer, the module's file is asked too. */
static uintptr_t function_at(const struct dl_find_object *module, uintptr_t address,
                             note_buffer *buffer)
{
    return cfi_function(buffer ? rules_description(module, address, buffer)
                               : cfi_find(module->dlfo_eh_frame, address),
                        address);
}

/* Where the 32-bit distance leads that ends an instruction. */
static uintptr_t follow_distance(uintptr_t end)
{
    int32_t distance = 0;
    memcpy(&distance, pointer_to(end - sizeof distance), sizeof distance);
    return end + (uintptr_t)distance;
}

/* [endbr64] [bnd] jmp *offset(%rip) */
uintptr_t calls_stub_slot(uintptr_t address)
{
    const uint8_t *code = pointer_to(address);
    if (code[0] == 0xf3 && code[1] == 0x0f && code[2] == 0x1e)
        code += 4;
    code += code[0] == 0xf2;
    return code[0] == INDIRECT_OPCODE && code[1] == JUMP_VIA_RIP
               ? follow_distance((uintptr_t)code + 6)
               : 0;
}

static bool is_loaded(const struct dl_find_object *module, uintptr_t address, size_t size)
{
    const uintptr_t end = module_segment(module, address).end;
    return end && end - address >= size;
}

/* The function in a slot of the global offset table, if its module is described with calls. */
static uintptr_t imported_callee(const struct dl_find_object *module, uintptr_t slot,
                                 note_buffer *buffer)
{
    if (slot % WORD || !is_loaded(module, slot, WORD))
        return 0;
    const uintptr_t target = word_at(slot);
    struct dl_find_object other;
    if (_dl_find_object(pointer_to(target), &other) != 0 ||
        is_system_path(other.dlfo_link_map->l_name) || modules_is_profilers(target) ||
        function_at(&other, target, NULL) != target || stubs_find(target))
        return 0;
    return modules_find(target, &other, buffer) == MODULE_USER ? target : 0;
}

/* The size of "call *OPERAND" without its prefix, if these bytes are one; else 0. */
static size_t indirect_call_size(const uint8_t *code)
{
    enum { OPERATION = 0x38, CALL = 0x10, IN_REGISTER = 3, HAS_INDEX = 4, NO_BASE = 5 };
    const int mode = code[1] >> 6;
    if (code[0] != INDIRECT_OPCODE || (code[1] & OPERATION) != CALL)
        return 0;
    if (mode == IN_REGISTER)
        return 2;
    const bool has_index = (code[1] & 7) == HAS_INDEX;
    const bool is_absolute = mode == 0 && (code[1 + has_index] & 7) == NO_BASE;
    return 2 + has_index + (mode == 2 || is_absolute ? 4 : mode);
}

/* Instructions cannot be read backward. But bytes that only look like a direct call hardly ever
 * lead to the very start of a function, and what is no direct call is one through a pointer. */
static void read_call(const struct dl_find_object *module, call_note *note, note_buffer *buffer)
{
    const uintptr_t pc = note->frame;
    note_buffer *for_file = rules_indexed(pc - 1) ? NULL : buffer;
    note->function = function_at(module, pc - 1, for_file);
    if (!is_loaded(module, pc - LONGEST_CALL, LONGEST_CALL + 1))
        return;
    const uint8_t *end = pointer_to(pc);
    const uintptr_t target = follow_distance(pc);
    if (end[-CALL_SIZE] == CALL_OPCODE && is_loaded(module, target, STUB_SIZE)) {
        const uintptr_t slot = calls_stub_slot(target);
        if (slot)
            note->callee = imported_callee(module, slot, buffer);
        else if (function_at(module, target, for_file) == target)
            note->callee = target;
    } else if (end[-6] == INDIRECT_OPCODE && end[-5] == CALL_VIA_RIP &&
               module_is_constant(module, target)) {
        note->callee = imported_callee(module, target, buffer);
    } else {
        for (size_t size = 2; size <= LONGEST_CALL; size++)
            if (indirect_call_size(end - size) == size)
                note->how = CALL_POINTER;
    }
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
            return function_at(&module, at.pc - 1, NULL);
        const uintptr_t below = rule_bp_distance(rule);
        at = (registers){base, word_at(base - WORD), below ? word_at(base - WORD - below) : at.bp};
    }
    return 0;
}

/* Whether a plugin's library that hooks functions holds this one. Other stacks are asked for
 * through tables of pointers, as Vulkan and the client API are called. */
static bool is_among_hooks(uintptr_t function)
{
    const address_range library = modules_range(function);
    if (range_holds(library, (uintptr_t)is_among_hooks))
        return false;
    for (const stub_area *area = stub_areas.areas; area < stub_areas.areas + stub_areas.count;
         area++) {
        const patch_stub *first = pointer_to(area->stubs);
        if (first && area->count && range_holds(library, first->hook))
            return true;
    }
    return false;
}

call_note calls_describe(const struct dl_find_object *module, uintptr_t pc, const void *caller,
                         note_buffer *buffer)
{
    call_note note = {NOTE_CALL, pc};
    read_call(module, &note, buffer);
    if (pc != caller_pc(caller) || (!note.callee && note.how != CALL_POINTER))
        return note;
    /* The function that asks for the stack of its caller is left out on purpose, and so is the one
     * that it is a hook on. */
    const uintptr_t asking = function_holding(caller);
    if (note.callee)
        note.callee = asking && asking != note.callee && !stubs_find(note.callee) ? note.callee : 0;
    else if (is_among_hooks(asking))
        note.how = CALL_POINTER_TO_HOOK;
    return note;
}
