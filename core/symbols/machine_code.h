/* Reading x86-64 code from a module's file. */
#ifndef CORE_SYMBOLS_MACHINE_CODE_H
#define CORE_SYMBOLS_MACHINE_CODE_H

#include <stdint.h>
#include <string.h>

#define ENDBR64 "\xf3\x0f\x1e\xfa"

/* Where a 32-bit distance leads that lies at this address and ends its instruction. */
static inline uint64_t follow_distance(const uint8_t *bytes, uint64_t address)
{
    int32_t distance = 0;
    memcpy(&distance, bytes, sizeof distance);
    return address + sizeof distance + (uint64_t)distance;
}

#endif
