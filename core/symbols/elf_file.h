/* An ELF file that may be removed or rewritten at any moment. */
#ifndef CORE_SYMBOLS_ELF_FILE_H
#define CORE_SYMBOLS_ELF_FILE_H

#include "protocol/note.h"
#include "symbols/compressed.h"

#include <elfutils/libdw.h>

/* A zeroed one is closed. */
typedef struct elf_file {
    Elf *elf;
    Dwarf *dwarf;
    int descriptor;    /* -1 after elf_file_finish_open */
    char *mapped_path; /* set where a rewrite would show through the mapping */
    file_stamp stamp;
    size_t copied_bytes;
    buffer_list unpacked;
} elf_file;

/* Reads or maps the file, if the path leads to the file of that build id or, without one, of
 * that stamp; to any ELF file if `identity` is NULL. Otherwise the result is closed. */
elf_file elf_file_open(const char *path, const module_identity *identity);
/* Opens the DWARF if it is wanted, which can take long, and closes the descriptor. Call it on the
 * thread that will read the file. */
void elf_file_finish_open(elf_file *file, bool with_dwarf);
/* Another view of a file that elf_file_open has just given, mapped and without a descriptor. */
elf_file elf_file_map_again(const elf_file *file, const char *path);
/* While this is on, what is cut off a mapped file reads as zeros on this thread. */
void elf_file_survive_truncation(bool on);
/* The symbols that a stripped file carries compressed; closed if it has none. */
elf_file elf_file_mini_debug_info(const elf_file *file);
void elf_file_close(elf_file *file);

/* Whether what was mapped has since been overwritten, so that nothing read from it is valid. */
bool elf_file_rewritten(const elf_file *file);

#endif
