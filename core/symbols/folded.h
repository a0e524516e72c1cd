/* Functions whose code was the same, so that the linker or the compiler kept one copy for all. */
#ifndef CORE_SYMBOLS_FOLDED_H
#define CORE_SYMBOLS_FOLDED_H

#include "symbols/debug_info.h"
#include "symbols/symbol_table.h"

/* Whether gold, LLD or mold made the file, which may be NULL. */
bool linker_can_fold(Elf *elf);

/* Where a function needs an address of its own, GCC leaves a thunk for it: one jump to the copy
 * that it keeps. Returns the addresses of all that look like one, by the code that they lead to. */
range_index find_thunks(symbol_table *symbols, Elf *code);

/* The demangled names of the functions that share the code at an address, in order. Aliases of one
 * function count once, so most code has at most one. `debug` may be NULL. Release the result. */
typedef YPROF_ARRAY(const char *) name_list;
name_list folded_functions(symbol_table *symbols, range_index *thunks, debug_info *debug,
                           bool by_linker, uint64_t address, yprof_interner *texts);

/* "FIRST [or SECOND]", or "FIRST [or N others]". */
const char *folded_name(const name_list *all, yprof_interner *texts);

#endif
