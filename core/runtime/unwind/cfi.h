/* Reads x86-64 .eh_frame data. */
#ifndef CORE_RUNTIME_UNWIND_CFI_H
#define CORE_RUNTIME_UNWIND_CFI_H

#include <stdbool.h>
#include <stdint.h>

enum { REGISTER_BX = 3, REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_PC = 16 };

/* The last function description in an .eh_frame_hdr that starts at or before the address, or NULL.
 */
const void *cfi_find(const void *index, uintptr_t address);

typedef struct cfi_extent {
    uintptr_t start, end;
} cfi_extent;

/* The described code; zeros if the description is NULL or not understood. */
cfi_extent cfi_extent_of(const void *description);

static inline bool cfi_covers(const void *description, uintptr_t address)
{
    const cfi_extent code = cfi_extent_of(description);
    return address >= code.start && address < code.end;
}

/* Where the described function starts; 0 if the description is NULL or does not cover the address,
 * or is for a part that the compiler has split off, which is entered with a frame already made. */
uintptr_t cfi_function(const void *description, uintptr_t address);

/* The rule at an instruction; RULE_GUESSED if the description is NULL or does not cover it. */
uint32_t cfi_rule(const void *description, uintptr_t address);

/* By DWARF's numbers. */
typedef struct cfi_registers {
    uintptr_t values[REGISTER_PC + 1];
    uint32_t known; /* a bit each */
} cfi_registers;

/* False if the word cannot be read. */
typedef bool cfi_read_fn(void *context, uintptr_t address, uintptr_t *value);

/* Turns the registers at an instruction into its caller's sp, pc, bp and bx, also where no rule can
 * express that. False if it takes a register that is not known, or an unsupported operation. */
bool cfi_step(const void *description, uintptr_t address, cfi_registers *all, cfi_read_fn *read,
              void *context);

#endif
