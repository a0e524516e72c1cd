#include "snapshot/reach/suppressions.h"

#include <Zydis/Zydis.h>

enum { MAX_CODE = 256, MAX_TEXT = 1 << 20, REGISTERS = 16 };

/* Follows the moves of a function's straight path. A register whose value is not known has 0. */
typedef struct evaluation {
    const stopped_process *process;
    uint64_t next; /* the address after the current instruction */
    uint64_t values[REGISTERS];
} evaluation;

static uint64_t *register_slot(evaluation *self, ZydisRegister name)
{
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? &self->values[whole - ZYDIS_REGISTER_RAX]
               : NULL;
}

static uint64_t register_value(evaluation *self, ZydisRegister name)
{
    const uint64_t *slot = name == ZYDIS_REGISTER_RIP ? &self->next : register_slot(self, name);
    return slot ? *slot : 0;
}

static uint64_t operand_value(evaluation *self, const ZydisDecodedOperand *operand, bool loads)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return operand->imm.value.u;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return register_value(self, operand->reg.value);
    const uint64_t base = register_value(self, operand->mem.base);
    if (!base || operand->mem.index != ZYDIS_REGISTER_NONE)
        return 0;
    uint64_t value = base + (uint64_t)operand->mem.disp.value;
    if (loads)
        process_read(self->process, value, &value, sizeof value);
    return value;
}

static uint64_t returned_value(const stopped_process *process, uint64_t function)
{
    uint8_t code[MAX_CODE];
    const process_mapping *mapping = process_mapping_at(process, function);
    const size_t size = mapping ? YPROF_MIN(mapping->end - function, sizeof code) : 0;
    if (!size || !process_read(process, function, code, size))
        return 0;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    evaluation self = {process};
    bool follows_branch = false;
    ZydisDecodedInstruction is;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    for (size_t at = 0;
         ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code + at, size - at, &is, operands));) {
        at += is.length;
        self.next = function + at;
        if (is.mnemonic == ZYDIS_MNEMONIC_RET)
            return self.values[0];
        if (is.mnemonic == ZYDIS_MNEMONIC_JMP)
            return 0;
        /* A call that is branched around is the stack protector's. */
        if (is.mnemonic == ZYDIS_MNEMONIC_CALL && !follows_branch)
            self.values[0] = 0;
        follows_branch = is.meta.category == ZYDIS_CATEGORY_COND_BR;
        const bool writes_register = is.operand_count_visible &&
                                     operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                     operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        uint64_t *slot = writes_register ? register_slot(&self, operands[0].reg.value) : NULL;
        const bool moves = is.mnemonic == ZYDIS_MNEMONIC_MOV;
        if (slot)
            *slot = moves || is.mnemonic == ZYDIS_MNEMONIC_LEA
                        ? operand_value(&self, &operands[1], moves)
                        : 0;
    }
    return 0;
}

char *default_suppressions(const stopped_process *process, const loaded_module *module)
{
    if (!module->data->default_suppressions)
        return NULL;
    uint64_t next = returned_value(process, module->data->default_suppressions + module->bias);
    text_buffer text = {0};
    while (next && text.count < MAX_TEXT) {
        const size_t size = process->page_size - next % process->page_size;
        YPROF_RESIZE(&text, text.count + size);
        char *part = text.items + text.count - size;
        if (!process_read(process, next, part, size))
            break;
        if (memchr(part, 0, size))
            return text.items;
        next += size;
    }
    YPROF_RELEASE(&text);
    return NULL;
}
