/* Reads x86-64 .eh_frame data, as far as the rules of rules.h can express it. */
#ifndef CORE_RUNTIME_UNWIND_CFI_H
#define CORE_RUNTIME_UNWIND_CFI_H

#include <stdint.h>

enum { REGISTER_BP = 6, REGISTER_SP = 7, REGISTER_PC = 16 };

/* The last function description in an .eh_frame_hdr that starts at or before the address, or NULL.
 */
const void *cfi_find(const void *index, uintptr_t address);

/* Where the described function starts; 0 if the description is NULL or does not cover the address,
 * or is for a part that the compiler has split off, which is entered with a frame already made. */
uintptr_t cfi_function(const void *description, uintptr_t address);

/* The rule at an instruction; RULE_GUESSED if the description is NULL or does not cover it. */
uint32_t cfi_rule(const void *description, uintptr_t address);

#endif
