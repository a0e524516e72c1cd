/* Turns each runtime's names in a perf map into a function, a file and a line. */
#ifndef CORE_SYMBOLS_JIT_NAMES_H
#define CORE_SYMBOLS_JIT_NAMES_H

#include <stdint.h>

typedef struct jit_name {
    char *function; /* the same for every tier of its code; never empty */
    char *file;     /* or "" */
    uint32_t line;
} jit_name;

/* `text` is not empty. One of an unknown form is the function as it is. */
jit_name jit_name_parse(const char *text);
void jit_name_release(jit_name *name);

#endif
