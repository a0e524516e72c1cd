/* The files and tables that name one module's addresses. One thread at a time. */
#ifndef CORE_SYMBOLS_BINARY_H
#define CORE_SYMBOLS_BINARY_H

#include "symbols/debug_file.h"
#include "symbols/demangle.h"
#include "trace/names.h"

typedef struct binary binary;
typedef YPROF_ARRAY(yprof_frame) frame_list;

/* Reading the DWARF of the system's libraries takes longer than a short recording. */
static inline bool wants_debug_info(const module_identity *identity, const char *path,
                                    bool system_debug_info)
{
    return system_debug_info || identity->is_program || !is_system_path(path);
}

/* The arguments must outlive it. */
binary *binary_new(const module_identity *identity, const char *path, bool with_dwarf,
                   debug_places *places);
void binary_free(binary *self);

/* Takes the module's own file, as elf_file_open gave it. */
void binary_load(binary *self, elf_file *file);
/* As symbol_table_add_exports; they are used only if there is no file. */
void binary_add_exports(binary *self, const void *bytes, size_t size);
/* Frees what was read; it may be loaded again. */
void binary_unload(binary *self);

typedef struct code_place {
    uint64_t address;
    uint64_t caller; /* within the one call in this module that leads there, or 0 */
    uint32_t flags;  /* a location's */
} code_place;

/* Fills an empty list with the frames at a place, innermost first; none if nothing is known. Their
 * text lies in `texts`. */
void binary_describe(binary *self, code_place place, yprof_interner *texts, frame_list *frames);

/* Code without a symbol is named by where its function starts. Appends nothing for NULL and 0. */
void append_function_name(text_buffer *text, const char *path, const char *symbol_name,
                          uint64_t start);

#endif
