/* An ELF file that may be removed or rewritten at any moment, and that holds no descriptor. */
#ifndef CORE_SYMBOLS_ELF_FILE_H
#define CORE_SYMBOLS_ELF_FILE_H

#include "unwind/note.h"

#include <elfutils/libdw.h>

typedef struct elf_file {
    Elf *elf; /* NULL if the file could not be used */
    Dwarf *dwarf;
    char *mapped_path; /* set where a rewrite would show through the mapping */
    file_stamp stamp;
} elf_file;

/* Opens a regular file for reading, and nothing else; or -1. */
int elf_file_descriptor(const char *path);

/* Whether this is the file of that build id or, without one, of that stamp. */
bool elf_file_is(int descriptor, const module_identity *identity);

/* Reads the symbol tables and, if wanted, the DWARF. The descriptor stays the caller's. The file
 * is checked against `identity` unless that is NULL. */
elf_file elf_file_read(int descriptor, const char *path, const module_identity *identity,
                       bool with_dwarf);
void elf_file_close(elf_file *file);

/* Whether what was mapped has since been overwritten, and must not be touched again. */
bool elf_file_rewritten(const elf_file *file);

#endif
