/* Finds the separate file that holds a module's symbols and DWARF. */
#ifndef CORE_SYMBOLS_DEBUG_FILE_H
#define CORE_SYMBOLS_DEBUG_FILE_H

#include "symbols/debug_folders.h"
#include "symbols/download.h"
#include "symbols/elf_file.h"

/* Where to look, besides the usual places. Zeroed, it adds none. */
typedef struct debug_places {
    const char *root; /* another system's files, tried before this one's */
    debug_folders folders;
    download_budget downloads;
    bool downloads_symbols; /* ask servers even where no DWARF is wanted */
} debug_places;

/* `own` may be NULL. The result is closed if there is none. */
elf_file debug_file_find(Elf *own, const char *path, const module_identity *identity,
                         bool with_dwarf, debug_places *places);

/* The same for a file at hand, in the usual places, and only for its symbols. */
elf_file debug_file_with_symbols(Elf *own, const char *path);

/* Gives the DWARF the file that dwz has moved its common parts to. Close that after it. */
elf_file debug_file_add_common(Dwarf *dwarf, debug_places *places);

#endif
