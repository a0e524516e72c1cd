#include "runtime/unwind/cfi.h"

#include "runtime/unwind/rules.h"

/* DWARF's numbers, from the standard, the x86-64 ABI and the Linux Standard Base. */
enum {
    OP_DEREF = 0x06,
    OP_AND = 0x1a,
    OP_MUL = 0x1e,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST,
    OP_SHL,
    OP_GE = 0x2a,
    OP_LIT = 0x30,
    OP_LAST_LIT = 0x4f,
    OP_BREG = 0x70,
    OP_BREG_BP = OP_BREG + REGISTER_BP,
};
enum {
    POINTER_ABSOLUTE = 0x00,
    POINTER_UDATA4 = 0x03,
    POINTER_UDATA8 = 0x04,
    POINTER_SDATA4 = 0x0b,
    POINTER_SDATA8 = 0x0c,
    POINTER_FORMAT = 0x0f,
    POINTER_PC_RELATIVE = 0x10,
    POINTER_DATA_RELATIVE = 0x30,
};
enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2,
    CFA_ADVANCE_LOC4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEF_CFA,
    CFA_DEF_CFA_REGISTER,
    CFA_DEF_CFA_OFFSET,
    CFA_DEF_CFA_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SF,
    CFA_DEF_CFA_SF,
    CFA_DEF_CFA_OFFSET_SF,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
    CFA_OPERAND_MASK = 0x3f,
};

enum { MAX_REMEMBERED = 4, MAX_OPERANDS = 4 };

/* Where a register of the caller is: an offset from the base, which is negative, or one of these.
 */
enum { UNCHANGED = 0, UNDEFINED, AT_BP, ELSEWHERE, IN_REGISTER /* plus its number */ };
/* What the base comes from: a register, or one of these. */
enum { STORED_NEAR_BP = -1, COMPUTED = -2 };

typedef struct row {
    int32_t base_register, base_offset;
    int32_t expression; /* where the base's lies, from the start of the description */
    int32_t bx, bp, sp, pc;
} row;

typedef struct reader {
    const uint8_t *at, *end;
    bool unsupported;
} reader;

typedef struct machine {
    const uint8_t *description;
    uint64_t code_unit;
    int64_t data_unit;
    uint8_t pointer_encoding;
    bool has_augmentation, is_signal_frame;
    uintptr_t location;
    row now, initial, remembered[MAX_REMEMBERED];
    int remembered_count;
} machine;

static uint64_t read_fixed(reader *in, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, in->at, size);
    in->at += size;
    return value;
}

static uint64_t read_leb(reader *in, bool is_signed)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64;) {
        const uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    in->unsupported = true;
    return 0;
}

static int64_t read_unsigned(reader *in)
{
    return (int64_t)read_leb(in, false);
}

static int64_t read_signed(reader *in)
{
    return (int64_t)read_leb(in, true);
}

static uintptr_t read_pointer(reader *in, uint8_t encoding)
{
    const uintptr_t origin = encoding & POINTER_PC_RELATIVE ? (uintptr_t)in->at : 0;
    in->unsupported |= (encoding & ~(POINTER_FORMAT | POINTER_PC_RELATIVE)) != 0;
    switch (encoding & POINTER_FORMAT) {
    case POINTER_SDATA4:
        return origin + (uintptr_t)(int32_t)read_fixed(in, 4);
    case POINTER_UDATA4:
        return origin + read_fixed(in, 4);
    case POINTER_ABSOLUTE:
    case POINTER_UDATA8:
    case POINTER_SDATA8:
        return origin + read_fixed(in, 8);
    default:
        in->unsupported = true;
        return 0;
    }
}

/* The bytes that follow their own length. */
static reader read_block(reader *in)
{
    const int64_t length = read_unsigned(in);
    in->at += length;
    return (reader){in->at - length, in->at};
}

static reader open_entry(const uint8_t *entry)
{
    reader in = {entry};
    const uint64_t length = read_fixed(&in, 4);
    return (reader){in.at, in.at + length, length == UINT32_MAX};
}

const void *cfi_find(const void *index, uintptr_t address)
{
    const uint8_t *header = index;
    if (!header || header[0] != 1 || header[3] != (POINTER_DATA_RELATIVE | POINTER_SDATA4))
        return NULL;
    reader in = {header + 4};
    read_pointer(&in, header[1]);
    size_t count = read_pointer(&in, header[2]);
    if (in.unsupported || count == 0)
        return NULL;
    const struct {
        int32_t start, description;
    } *entry = (const void *)in.at;
    const intptr_t wanted = (intptr_t)(address - (uintptr_t)header);
    for (; count > 1; count -= count / 2)
        entry += entry[count / 2].start <= wanted ? count / 2 : 0;
    return entry->start <= wanted ? header + entry->description : NULL;
}

/* Reads the header of the entry that many functions share, up to its instructions. */
static void read_common_entry(machine *state, reader *in)
{
    in->at += 4;
    const uint8_t version = *in->at++;
    const char *letters = (const char *)in->at;
    in->at += strlen(letters) + 1;
    /* Version 4, which only .debug_frame has, adds the sizes of an address and a segment. */
    if (version == 4)
        in->unsupported |= read_fixed(in, 2) != WORD;
    state->code_unit = (uint64_t)read_unsigned(in);
    state->data_unit = read_signed(in);
    in->unsupported |=
        read_unsigned(in) != REGISTER_PC || (version != 1 && version != 3 && version != 4);
    state->has_augmentation = *letters == 'z';
    if (!state->has_augmentation || in->unsupported) {
        in->unsupported |= *letters != '\0';
        return;
    }
    reader data = read_block(in);
    while (*++letters) {
        if (*letters == 'R')
            state->pointer_encoding = *data.at++;
        else if (*letters == 'P')
            read_pointer(&data, *data.at++ & POINTER_FORMAT);
        else if (*letters == 'L')
            data.at++;
        else if (*letters == 'S')
            state->is_signal_frame = true;
        else
            data.unsupported = true;
    }
    in->unsupported |= data.unsupported;
}

static int32_t *register_slot(row *in, int64_t number)
{
    if (number == REGISTER_BX)
        return &in->bx;
    if (number == REGISTER_BP)
        return &in->bp;
    if (number == REGISTER_SP)
        return &in->sp;
    return number == REGISTER_PC ? &in->pc : NULL;
}

static void set_register(machine *state, int64_t number, int32_t where)
{
    int32_t *slot = register_slot(&state->now, number);
    if (slot)
        *slot = where;
}

static void restore_register(machine *state, int64_t number)
{
    const int32_t *initial = register_slot(&state->initial, number);
    if (initial)
        set_register(state, number, *initial);
}

static void save_at(machine *state, int64_t number, int64_t units)
{
    const int64_t offset = units * state->data_unit;
    set_register(state, number, offset < 0 && offset > INT32_MIN ? (int32_t)offset : ELSEWHERE);
}

static void set_base_offset(machine *state, int64_t offset)
{
    state->now.base_offset = offset == (int32_t)offset ? (int32_t)offset : -1;
}

/* The only expressions that rules know are the two with which GCC describes a realigned stack. */
static void base_by_expression(machine *state, reader expression)
{
    state->now.base_register = COMPUTED;
    if (*expression.at++ != OP_BREG_BP)
        return;
    set_base_offset(state, -read_signed(&expression));
    if (expression.at + 1 == expression.end && *expression.at == OP_DEREF)
        state->now.base_register = STORED_NEAR_BP;
}

static int32_t register_by_expression(reader expression)
{
    const uint8_t *code = expression.at;
    return code + 2 == expression.end && code[0] == OP_BREG_BP && code[1] == 0 ? AT_BP : ELSEWHERE;
}

/* The instructions whose first operand is a register. */
static void run_register_instruction(machine *state, uint8_t code, reader *in)
{
    const int64_t number = read_unsigned(in);
    switch (code) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        save_at(state, number, (int64_t)read_leb(in, code == CFA_OFFSET_EXTENDED_SF));
        break;
    case CFA_RESTORE_EXTENDED:
        restore_register(state, number);
        break;
    case CFA_UNDEFINED:
        set_register(state, number, UNDEFINED);
        break;
    case CFA_SAME_VALUE:
        set_register(state, number, UNCHANGED);
        break;
    case CFA_REGISTER:
        set_register(state, number, IN_REGISTER + (uint8_t)read_unsigned(in));
        break;
    case CFA_EXPRESSION:
        set_register(state, number, register_by_expression(read_block(in)));
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
        set_base_offset(state, code == CFA_DEF_CFA ? read_unsigned(in)
                                                   : read_signed(in) * state->data_unit);
        __attribute__((fallthrough));
    case CFA_DEF_CFA_REGISTER:
        state->now.base_register = (int32_t)number;
        break;
    default:
        in->unsupported = true;
    }
}

static void run_extended_instruction(machine *state, uint8_t code, reader *in)
{
    switch (code) {
    case CFA_NOP:
        break;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        state->location += read_fixed(in, 1U << (code - CFA_ADVANCE_LOC1)) * state->code_unit;
        break;
    case CFA_REMEMBER_STATE:
        in->unsupported |= state->remembered_count == MAX_REMEMBERED;
        if (!in->unsupported)
            state->remembered[state->remembered_count++] = state->now;
        break;
    case CFA_RESTORE_STATE:
        in->unsupported |= state->remembered_count == 0;
        if (!in->unsupported)
            state->now = state->remembered[--state->remembered_count];
        break;
    case CFA_DEF_CFA_OFFSET:
        set_base_offset(state, read_unsigned(in));
        break;
    case CFA_DEF_CFA_OFFSET_SF:
        set_base_offset(state, read_signed(in) * state->data_unit);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        state->now.expression = (int32_t)(in->at - state->description);
        base_by_expression(state, read_block(in));
        break;
    case CFA_GNU_ARGS_SIZE:
        read_unsigned(in);
        break;
    default:
        run_register_instruction(state, code, in);
    }
}

static bool run_until(machine *state, reader *in, uintptr_t address)
{
    while (in->at < in->end && state->location <= address && !in->unsupported) {
        const uint8_t code = *in->at++;
        const uint8_t operand = code & CFA_OPERAND_MASK;
        if (code >= CFA_RESTORE)
            restore_register(state, operand);
        else if (code >= CFA_OFFSET)
            save_at(state, operand, read_unsigned(in));
        else if (code >= CFA_ADVANCE_LOC)
            state->location += operand * state->code_unit;
        else
            run_extended_instruction(state, code, in);
    }
    return !in->unsupported;
}

static uint32_t rule_of_row(const row *found)
{
    const uint32_t offset = (uint32_t)found->base_offset;
    if (found->pc == UNDEFINED)
        return RULE_OUTERMOST;
    if (found->bp == AT_BP && found->base_register != STORED_NEAR_BP)
        return RULE_OTHER | WORD;
    if (found->pc != -WORD || found->sp != UNCHANGED || offset & ~(uint32_t)RULE_OFFSET_MASK)
        return RULE_OTHER;
    if (found->base_register == STORED_NEAR_BP && found->bp == AT_BP)
        return RULE_REALIGNED | offset;
    const int32_t bp_distance = found->bp == UNCHANGED ? 0 : (found->pc - found->bp) / WORD;
    if (found->bp > UNCHANGED || found->bp % WORD || bp_distance > RULE_BP_MASK)
        return RULE_OTHER;
    const uint32_t operands = offset | (uint32_t)bp_distance << RULE_BP_SHIFT;
    if (found->base_register == REGISTER_SP && offset)
        return RULE_FROM_SP | operands;
    return found->base_register == REGISTER_BP ? RULE_FROM_BP | operands : RULE_OTHER;
}

/* Sets `found` if it gets as far as a row. */
static uint32_t read_rule(const void *description, uintptr_t address, cfi_extent *code, row *found)
{
    if (!description)
        return RULE_GUESSED;
    reader own = open_entry(description);
    if (own.unsupported)
        return RULE_OTHER;
    const uint8_t *link = own.at;
    reader common = open_entry(link - read_fixed(&own, 4));
    machine state = {description, .now.base_register = COMPUTED};
    read_common_entry(&state, &common);
    const uintptr_t start = read_pointer(&own, state.pointer_encoding);
    const uintptr_t size = read_pointer(&own, state.pointer_encoding & POINTER_FORMAT);
    if (common.unsupported || own.unsupported)
        return RULE_OTHER;
    *code = (cfi_extent){start, start + size};
    if (address - start >= size)
        return RULE_GUESSED;
    if (state.is_signal_frame)
        return RULE_SIGNAL;
    if (state.has_augmentation)
        read_block(&own);
    state.location = start;
    if (!run_until(&state, &common, address))
        return RULE_OTHER;
    state.initial = state.now;
    if (!run_until(&state, &own, address))
        return RULE_OTHER;
    if (found)
        *found = state.now;
    return rule_of_row(&state.now);
}

uint32_t cfi_rule(const void *description, uintptr_t address)
{
    return read_rule(description, address, &(cfi_extent){0}, NULL);
}

cfi_extent cfi_extent_of(const void *description)
{
    cfi_extent code = {0};
    read_rule(description, 0, &code, NULL);
    return code;
}

uintptr_t cfi_function(const void *description, uintptr_t address)
{
    const cfi_extent code = cfi_extent_of(description);
    const bool covered = address >= code.start && address < code.end;
    return covered && cfi_rule(description, code.start) == (RULE_FROM_SP | WORD) ? code.start : 0;
}

typedef struct step_input {
    const cfi_registers *all;
    cfi_read_fn *read;
    void *context;
} step_input;

static bool add_to_register(const cfi_registers *all, int32_t number, int64_t offset,
                            uintptr_t *sum)
{
    if (number < 0 || number > REGISTER_PC || !(all->known >> number & 1))
        return false;
    *sum = all->values[number] + (uintptr_t)offset;
    return true;
}

static bool combine(uint8_t code, uintptr_t *left, uintptr_t right)
{
    if (code == OP_AND)
        *left &= right;
    else if (code == OP_MUL)
        *left *= right;
    else if (code == OP_PLUS)
        *left += right;
    else if (code == OP_SHL)
        *left <<= right % 64;
    else
        *left = (intptr_t)*left >= (intptr_t)right;
    return code == OP_AND || code == OP_MUL || code == OP_PLUS || code == OP_SHL || code == OP_GE;
}

/* The operations that linkers use for linkage tables, and cryptographic libraries for assembly. */
static bool evaluate(const step_input *input, reader expression, uintptr_t *result)
{
    uintptr_t stack[MAX_OPERANDS + 1] = {0};
    size_t top = 0;
    for (bool done = true; expression.at < expression.end;) {
        const uint8_t code = *expression.at++;
        if (code >= OP_LIT && top == MAX_OPERANDS)
            return false;
        if (code >= OP_BREG)
            done = add_to_register(input->all, code - OP_BREG, read_signed(&expression),
                                   &stack[++top]);
        else if (code >= OP_LIT && code <= OP_LAST_LIT)
            stack[++top] = code - OP_LIT;
        else if (code == OP_DEREF)
            done = input->read(input->context, stack[top], &stack[top]);
        else if (code == OP_PLUS_UCONST)
            stack[top] += (uintptr_t)read_unsigned(&expression);
        else if ((done = top >= 2 && combine(code, &stack[top - 1], stack[top])))
            top--;
        if (!done)
            return false;
    }
    *result = stack[top];
    return top > 0;
}

bool cfi_step(const void *description, uintptr_t address, cfi_registers *all, cfi_read_fn *read,
              void *context)
{
    row found = {.pc = UNDEFINED};
    read_rule(description, address, &(cfi_extent){0}, &found);
    if ((found.pc >= UNCHANGED && found.pc < IN_REGISTER) || found.sp != UNCHANGED)
        return false;
    uintptr_t *values = all->values;
    values[REGISTER_PC] = address;
    all->known |= 1U << REGISTER_PC;
    uintptr_t base = 0;
    const bool has_base =
        found.base_register < 0 && found.expression
            ? evaluate(&(step_input){all, read, context},
                       read_block(&(reader){(const uint8_t *)description + found.expression}),
                       &base)
            : add_to_register(all, found.base_register, found.base_offset, &base);
    /* vfork keeps its return address in a register, and has no frame. */
    const bool has_pc =
        has_base &&
        (found.pc >= IN_REGISTER
             ? base >= values[REGISTER_SP] &&
                   add_to_register(all, found.pc - IN_REGISTER, 0, &values[REGISTER_PC])
             : base > values[REGISTER_SP] && read(context, base + found.pc, &values[REGISTER_PC]));
    if (!has_pc)
        return false;
    const bool has_bx = found.bx < UNCHANGED ? read(context, base + found.bx, &values[REGISTER_BX])
                                             : !found.bx && all->known >> REGISTER_BX & 1;
    /* A realigning function's data says that bp lies at bp even once the epilogue has restored it.
     */
    const uintptr_t bp = values[REGISTER_BP];
    if (found.bp < UNCHANGED)
        read(context, base + found.bp, &values[REGISTER_BP]);
    else if (found.bp == AT_BP && bp >= values[REGISTER_SP] && bp < base)
        read(context, bp, &values[REGISTER_BP]);
    values[REGISTER_SP] = base;
    all->known = 1U << REGISTER_SP | 1U << REGISTER_BP | (uint32_t)has_bx << REGISTER_BX;
    return true;
}
