/* Turns each runtime's names in a perf map into a function, a file and a line. */
#ifndef CORE_SYMBOLS_JIT_NAMES_H
#define CORE_SYMBOLS_JIT_NAMES_H

#include <stdbool.h>
#include <stdint.h>

typedef struct jit_name {
    char *function; /* the same for every tier of its code; never empty */
    char *file;     /* or "" */
    uint32_t line;
} jit_name;

/* `text` is not empty. One of an unknown form is the function as it is. A runtime's own stubs
 * and interpreter get brackets, as other frames that are no function do. */
jit_name jit_name_parse(const char *text, bool from_jvm);
void jit_name_release(jit_name *name);

bool is_jvm_method(const char *text);

#endif
