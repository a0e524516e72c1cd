/* What a scan for pointers needs from a module's file: its variables, and a few of its functions.
 * Addresses are the file's. Any thread. */
#ifndef CORE_SYMBOLS_MODULE_DATA_H
#define CORE_SYMBOLS_MODULE_DATA_H

#include "protocol/note.h"
#include "symbols/demangle.h"

typedef struct variable {
    uint64_t start, end;
    const char *name; /* its symbol; NULL for a whole segment */
} variable;

typedef struct module_data {
    uint64_t first_address;          /* of the file's first byte */
    YPROF_ARRAY(variable) segments;  /* what stays writable after relocation */
    YPROF_ARRAY(variable) variables; /* in those; sorted, and without overlaps */
    uint64_t default_suppressions;   /* the function __lsan_default_suppressions, or 0 */
    bool asks_usable_size;           /* so it may use more of a block than it requested */
    bool moves_break;
    yprof_interner names;
} module_data;

/* A file is read once, and its data lasts as long as the host. NULL if it is no ELF module. */
const module_data *module_data_of(const char *path, const struct stat *status);

/* The variable that has this address, or NULL. */
const variable *module_variable_at(const module_data *self, uint64_t address);

/* Fills an empty `name` with that of the function at this address, as the resolver would, but at
 * once. False if nothing is known. */
bool module_function_name(const char *path, uint64_t address, text_buffer *name);

#endif
