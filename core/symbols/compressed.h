/* The kinds of compressed debug data that libdw does not unpack itself. */
#ifndef CORE_SYMBOLS_COMPRESSED_H
#define CORE_SYMBOLS_COMPRESSED_H

#include <gelf.h>
#include <yprof/support/array.h>

/* Memory that an Elf points into. Free each after elf_end. */
typedef YPROF_ARRAY(void *) buffer_list;

/* NULL if there is none, or it has no bytes in this file. */
Elf_Scn *section_named(Elf *elf, const char *name);

/* Replaces the data of the sections that zstd compressed. Call it before libdw sees the file. */
void unpack_zstd_sections(Elf *elf, buffer_list *buffers);

/* The ELF file within `.gnu_debugdata`, which has the symbols that are not exported; or NULL. */
Elf *unpack_mini_debug_info(Elf *elf, buffer_list *buffers);

#endif
