/* A module's code and tables as they lie in its file, for the loop thread. The worker has its own
 * view of the file, since the two never wait for each other. */
#ifndef CORE_SYMBOLS_CODE_FILE_H
#define CORE_SYMBOLS_CODE_FILE_H

#include "symbols/elf_file.h"
#include "symbols/unwind_table.h"

#include <yprof/support/map.h>

/* A zeroed one is closed, and tells nothing. */
typedef struct code_file {
    elf_file file;
    bool prepared;
    unwind_table functions;
    YPROF_ARRAY(GElf_Phdr) segments; /* the loaded ones that lie within the file */
    const uint8_t *bytes;
    bool may_fold; /* its linker can, and its DWARF may tell which function was called */
    bool has_slots, has_exports, has_symbols;
    yprof_map allocator_slots;        /* in the global offset table */
    YPROF_ARRAY(GElf_Sym) allocators; /* those that it exports */
    yprof_map symbols;                /* a function's start to its count of them << 32 | a name */
    size_t symbol_names;              /* their section */
} code_file;

void code_file_close(code_file *self);

/* Call the others between these two. The second is false if the file has been rewritten, so that
 * their answers mean nothing. */
void code_file_begin(code_file *self);
bool code_file_end(const code_file *self);

/* NULL unless that many bytes are there. */
const uint8_t *code_file_bytes(const code_file *self, uint64_t address, uint64_t size);

/* Whether the loader puts a function of another module there whose name is an allocator's. */
bool code_file_is_allocator_slot(code_file *self, uint64_t slot);
/* Whether the module exports such a function around the address. */
bool code_file_exports_allocator(code_file *self, uint64_t address);

/* Whether its name says that the function only passes requests on to an allocator. */
bool code_file_is_wrapper(code_file *self, uint64_t function);
/* Whether the compiler split `part` off the function, as "parse.cold" off "parse". */
bool code_file_is_part_of(code_file *self, uint64_t part, uint64_t function);

/* Whether the file's linker can fold functions, and several symbols start at this one. */
bool code_file_may_be_folded(code_file *self, uint64_t function);

#endif
