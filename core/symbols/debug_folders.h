/* The ELF files below some folders, by build id, whatever they are called. */
#ifndef CORE_SYMBOLS_DEBUG_FOLDERS_H
#define CORE_SYMBOLS_DEBUG_FOLDERS_H

#include <yprof/error.h>
#include <yprof/support/intern.h>

/* The best files of one build. Either may be NULL, and both may be the same. */
typedef struct build_files {
    char *code;  /* the module itself, perhaps stripped */
    char *debug; /* with DWARF or, failing that, a symbol table */
    bool has_dwarf;
} build_files;

/* Zeroed, it is empty. */
typedef struct debug_folders {
    yprof_interner build_ids;
    YPROF_ARRAY(build_files) files;
} debug_folders;

/* The path may also be that of one file. */
bool debug_folders_add(debug_folders *self, const char *path, yprof_error *error);
void debug_folders_release(debug_folders *self);

build_files debug_folders_find(const debug_folders *self, const void *build_id, size_t size);

#endif
