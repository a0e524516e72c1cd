#include "hooks/relocate.h"

#include <Zydis/Zydis.h>
#include <yprof/support/map.h>

enum { FUNCTION_ALIGNMENT = 16, MAX_VISITED = 100000, MAX_STRAIGHT_SIZE = 64 };
enum { OPCODE_JUMP = 0xe9, OPCODE_ESCAPE = 0x0f, OPCODE_BRANCH = 0x80, CONDITION_MASK = 0x0f };
/* In the ModRM byte of an indirect call or jump. */
enum { OPERATION_MASK = 0x38, OPERATION_JUMP = 0x20, NEEDS_SIB = 4, R11_LOW_BITS = 3 };

typedef struct instruction {
    ZydisDecodedInstruction is;
    const uint8_t *bytes;
    uint64_t next;
    uint64_t target; /* of a direct call or jump; else 0 */
} instruction;

static bool decode(const module_file *module, uint64_t address, instruction *found)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    size_t size = 0;
    found->bytes = module_bytes(module, address, &size);
    if (!found->bytes ||
        ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, found->bytes, size, &found->is)))
        return false;
    found->next = address + found->is.length;
    found->target =
        found->is.raw.imm[0].is_relative ? found->next + found->is.raw.imm[0].value.u : 0;
    return true;
}

static bool is_call(const instruction *at)
{
    return at->is.mnemonic == ZYDIS_MNEMONIC_CALL;
}

static bool ends_flow(const instruction *at)
{
    const ZydisMnemonic name = at->is.mnemonic;
    return name == ZYDIS_MNEMONIC_RET || name == ZYDIS_MNEMONIC_JMP || name == ZYDIS_MNEMONIC_UD2;
}

static bool is_pc_relative(const instruction *at)
{
    return !at->target && at->is.attributes & ZYDIS_ATTRIB_IS_RELATIVE;
}

/* For a symbol without a size, as assembly often has: code that runs straight to one jump or return
 * is all of its function. Otherwise 0. */
static uint64_t straight_size(const module_file *module, uint64_t start)
{
    for (instruction at = {.next = start};
         at.next - start < MAX_STRAIGHT_SIZE && decode(module, at.next, &at) && !at.target;)
        if (ends_flow(&at))
            return at.next - start;
    return 0;
}

/* ---- Checks ---- */

/* A loop back to the entry itself would run the hook again in each round. A call is recursion. */
static const char *check_jumps(const module_file *module, const module_function *function,
                               uint64_t entry)
{
    instruction at = {.next = function->address};
    while (at.next - function->address < function->size) {
        if (!decode(module, at.next, &at))
            return "has code that cannot be decoded";
        if (at.target - entry < JUMP_SIZE && !(is_call(&at) && at.target == function->address))
            return "has a jump into its first bytes";
    }
    return NULL;
}

/* A compiler that sees all that a function runs lets its callers keep values in the registers that
 * it spares, and a hook would overwrite them. One call through a pointer rules that out. */
static bool reaches_unknown_code(const module_file *module, uint64_t start)
{
    yprof_map visited = {0};
    YPROF_ARRAY(uint64_t) queue = {0};
    YPROF_PUSH(&queue, start);
    bool found = false;
    for (size_t i = 0; i < queue.count && !found && visited.count < MAX_VISITED; i++) {
        for (instruction at = {.next = queue.items[i]}; !yprof_map_get(&visited, at.next);) {
            *yprof_map_slot(&visited, at.next) = true;
            if (!decode(module, at.next, &at))
                break;
            if (at.target)
                YPROF_PUSH(&queue, at.target);
            else
                found = is_call(&at) || (ends_flow(&at) && is_pc_relative(&at));
            if (found || ends_flow(&at))
                break;
        }
    }
    yprof_map_release(&visited);
    YPROF_RELEASE(&queue);
    return found;
}

/* The jump may run on past a short function, into the padding that aligns the next one. */
static bool is_padding(const module_file *module, uint64_t start, uint64_t end)
{
    if (start < end && (start - 1) / FUNCTION_ALIGNMENT != (end - 1) / FUNCTION_ALIGNMENT)
        return false;
    for (instruction at = {.next = start}; at.next < end;)
        if (!decode(module, at.next, &at) ||
            (at.is.mnemonic != ZYDIS_MNEMONIC_NOP && at.is.mnemonic != ZYDIS_MNEMONIC_INT3))
            return false;
    return true;
}

/* ---- Moving ---- */

typedef struct assembler {
    moved_code *moved;
    uint64_t entry;
    size_t size;
} assembler;

/* Each instruction but the last grows from at least 2 bytes to at most 6, and the last to at most
 * 24. So the code always fits. */
static void put(assembler *self, const uint8_t *bytes, size_t size)
{
    memcpy(self->moved->code + self->size, bytes, size);
    self->size += size;
}

/* For the instruction that was put last. */
static void set_distance(assembler *self, size_t at, uint64_t target)
{
    const uint32_t distance = (uint32_t)(target - (self->entry + self->size));
    memcpy(self->moved->code + at, &distance, sizeof distance);
    self->moved->distances |= (uint64_t)1 << at;
}

static void put_relative(assembler *self, const uint8_t *opcode, size_t size, uint64_t target)
{
    put(self, opcode, size);
    self->size += sizeof(uint32_t);
    set_distance(self, self->size - sizeof(uint32_t), target);
}

static void put_jump(assembler *self, uint64_t target)
{
    put_relative(self, (const uint8_t[]){OPCODE_JUMP}, 1, target);
}

static void put_copy(assembler *self, const instruction *at)
{
    const size_t start = self->size;
    put(self, at->bytes, at->is.length);
    if (is_pc_relative(at))
        set_distance(self, start + at->is.raw.disp.offset,
                     at->next + (uint64_t)at->is.raw.disp.value);
}

/* A call becomes a push and a jump. It then returns into the function itself, where there is unwind
 * data for exceptions and stacks. */
static bool put_call(assembler *self, const instruction *at)
{
    static const uint8_t load_r11[] = {0x4c, 0x8d, 0x1d};
    static const uint8_t push_r11[] = {0x41, 0x53};
    /* The operand must use neither of the two registers that change. */
    const bool unusable = at->is.raw.modrm.rm == NEEDS_SIB ||
                          (at->is.raw.modrm.rm == R11_LOW_BITS && at->is.raw.rex.B);
    if (at->next - self->entry < JUMP_SIZE || (!at->target && unusable))
        return false;
    put_relative(self, load_r11, sizeof load_r11, at->next);
    put(self, push_r11, sizeof push_r11);
    if (at->target) {
        put_jump(self, at->target);
        return true;
    }
    uint8_t *modrm = &self->moved->code[self->size + at->is.raw.modrm.offset];
    put_copy(self, at);
    *modrm = (uint8_t)((*modrm & ~OPERATION_MASK) | OPERATION_JUMP);
    return true;
}

static bool put_instruction(assembler *self, const instruction *at)
{
    const uint8_t row = at->is.opcode & ~CONDITION_MASK;
    if (is_call(at))
        return put_call(self, at);
    if (!at->target)
        put_copy(self, at);
    else if (at->is.mnemonic == ZYDIS_MNEMONIC_JMP)
        put_jump(self, at->target);
    else if (row == 0x70 || row == OPCODE_BRANCH) /* the short and long forms, unlike `loop` */
        put_relative(
            self,
            (const uint8_t[]){OPCODE_ESCAPE, OPCODE_BRANCH | (at->is.opcode & CONDITION_MASK)}, 2,
            at->target);
    else
        return false;
    return at->is.mnemonic != ZYDIS_MNEMONIC_INT3;
}

static const char *move_entry(const module_file *module, uint64_t entry, moved_code *moved)
{
    assembler code = {moved, entry};
    for (instruction at = {.next = entry};;) {
        moved->from[moved->steps] = (uint8_t)(at.next - entry);
        moved->to[moved->steps++] = (uint8_t)code.size;
        if (at.next - entry >= JUMP_SIZE) {
            put_jump(&code, at.next);
            return NULL;
        }
        if (!decode(module, at.next, &at) || !put_instruction(&code, &at))
            return "starts with an instruction that cannot be moved";
        if (is_call(&at) || ends_flow(&at))
            return NULL;
    }
}

const char *relocate_entry(const module_file *module, const module_function *symbol,
                           planned_patch *patch)
{
    module_function sized = *symbol;
    sized.size = sized.size ?: straight_size(module, sized.address);
    const module_function *function = &sized;
    instruction first;
    if (!function->size || !decode(module, function->address, &first))
        return "has code that cannot be decoded";
    const uint64_t entry =
        first.is.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ? first.next : function->address;
    size_t size = 0;
    const uint8_t *bytes = module_bytes(module, entry, &size);
    if (size < JUMP_SIZE ||
        !is_padding(module, function->address + function->size, entry + JUMP_SIZE))
        return "is too short";
    const bool interposable = function->rank == RANK_EXPORTED && !module->is_program;
    if (!interposable && !reaches_unknown_code(module, entry))
        return "calls no library, so its callers may rely on the registers that it spares";
    patch->function = function->address;
    patch->skipped = (uint8_t)(entry - function->address);
    memcpy(patch->moved.replaced, bytes, JUMP_SIZE);
    return check_jumps(module, function, entry) ?: move_entry(module, entry, &patch->moved);
}
