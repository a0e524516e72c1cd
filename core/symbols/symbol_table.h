/* A module's functions by address, from its ELF symbols or its notes. */
#ifndef CORE_SYMBOLS_SYMBOL_TABLE_H
#define CORE_SYMBOLS_SYMBOL_TABLE_H

#include "symbols/ranges.h"

#include <libelf.h>
#include <yprof/support/intern.h>

typedef struct function_symbol {
    const char *name;
    bool is_local;
} function_symbol;

/* A zeroed one is empty. */
typedef struct symbol_table {
    range_index by_address;
    YPROF_ARRAY(function_symbol) functions;
    yprof_interner exported_names;
} symbol_table;

/* Adds the sections of one type; false if there are none. The file must outlive the table. */
bool symbol_table_add_elf(symbol_table *table, Elf *elf, uint32_t section_type);
/* The functions of an exports_note, which end in a NUL but may otherwise be damaged. */
void symbol_table_add_exports(symbol_table *table, const char *bytes, size_t size);
void symbol_table_release(symbol_table *table);

/* The most public name of the function that covers the address, or NULL. */
const char *symbol_table_find(symbol_table *table, uint64_t address);

#endif
