/* The bytes around an address of a running process, which tell later whether the same code is
 * still there. */
#ifndef CORE_SYMBOLS_CODE_SAMPLE_H
#define CORE_SYMBOLS_CODE_SAMPLE_H

#include <stdint.h>

enum { CODE_SAMPLE_BYTES = 128 };

typedef struct code_sample {
    uint8_t bytes[CODE_SAMPLE_BYTES]; /* zero where they could not be read */
} code_sample;

typedef enum code_match { CODE_UNREADABLE, CODE_SAME, CODE_SIMILAR, CODE_DIFFERENT } code_match;

/* `memory` is a descriptor of /proc/PID/mem, or -1. */
code_sample code_sample_take(int memory, uint64_t address);

/* A runtime patches its calls, and adds code where there were zeros. Neither makes a difference. */
code_match code_sample_compare(const code_sample *before, int memory, uint64_t address);

#endif
