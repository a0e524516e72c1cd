/* A module's functions by address, from its ELF symbols or its notes. */
#ifndef CORE_SYMBOLS_SYMBOL_TABLE_H
#define CORE_SYMBOLS_SYMBOL_TABLE_H

#include "symbols/ranges.h"

#include <libelf.h>
#include <yprof/support/intern.h>

typedef struct function_symbol {
    const char *name;
    bool is_local, is_weak;
} function_symbol;

typedef YPROF_ARRAY(function_symbol) symbol_list;

/* A zeroed one is empty. */
typedef struct symbol_table {
    range_index by_address;
    symbol_list functions;
    yprof_interner exported_names;
} symbol_table;

/* Adds the sections of one type; false if there are none. The file must outlive the table. */
bool symbol_table_add_elf(symbol_table *table, Elf *elf, uint32_t section_type);
/* The functions of an exports_note, which end in a NUL but may otherwise be damaged. */
void symbol_table_add_exports(symbol_table *table, const char *bytes, size_t size);
void symbol_table_release(symbol_table *table);

/* The most public name of the function that covers the address, or NULL. */
const char *symbol_table_find(symbol_table *table, uint64_t address);
/* All symbols of exactly that function's code. Release the result. */
symbol_list symbol_table_all(symbol_table *table, uint64_t address);

#endif
