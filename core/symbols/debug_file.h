/* Finds the separate file with a module's debug info, where GDB would. */
#ifndef CORE_SYMBOLS_DEBUG_FILE_H
#define CORE_SYMBOLS_DEBUG_FILE_H

#include "symbols/download.h"
#include "symbols/elf_file.h"

/* `own` is the module's file, or NULL if it is gone. Without `with_dwarf` only the symbol table is
 * wanted, which is not worth a download. The result has no `elf` if there is no such file. */
elf_file debug_file_find(Elf *own, const char *path, const module_identity *identity,
                         bool with_dwarf, download_budget *budget);

#endif
