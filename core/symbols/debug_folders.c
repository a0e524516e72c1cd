#include "symbols/debug_folders.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fts.h>
#include <unistd.h>

#include "symbols/compressed.h"

static void add_elf(debug_folders *self, Elf *elf, const char *path)
{
    const void *id = NULL;
    const ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size <= 0)
        return;
    const uint32_t index = yprof_intern(&self->build_ids, id, (size_t)size);
    YPROF_RESIZE(&self->files, self->build_ids.entries.count);
    build_files *best = &self->files.items[index];
    if (!best->code && section_named(elf, ".text"))
        best->code = yprof_copy(path);
    /* A file that dwz has split off may hold only text. */
    const bool has_dwarf = section_named(elf, ".debug_info") ||
                           section_named(elf, ".zdebug_info") || section_named(elf, ".debug_str");
    if (has_dwarf ? !best->has_dwarf : !best->debug && section_named(elf, ".symtab")) {
        free(best->debug);
        best->debug = yprof_copy(path);
        best->has_dwarf = has_dwarf;
    }
}

static void add_file(debug_folders *self, const char *path)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return;
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    if (elf_kind(elf) == ELF_K_ELF)
        add_elf(self, elf, path);
    elf_end(elf);
    close(file);
}

bool debug_folders_add(debug_folders *self, const char *path, yprof_error *error)
{
    FTS *walk = access(path, R_OK) == 0
                    ? fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, NULL)
                    : NULL;
    if (!walk)
        return yprof_fail(error, "cannot read %s: %m", path);
    elf_version(EV_CURRENT);
    for (const FTSENT *entry; (entry = fts_read(walk));)
        if (entry->fts_info == FTS_F)
            add_file(self, entry->fts_path);
    fts_close(walk);
    return true;
}

void debug_folders_release(debug_folders *self)
{
    YPROF_EACH (each, &self->files) {
        free(each->code);
        free(each->debug);
    }
    YPROF_RELEASE(&self->files);
    yprof_interner_release(&self->build_ids);
}

build_files debug_folders_find(const debug_folders *self, const void *build_id, size_t size)
{
    const uint32_t index = yprof_intern_find(&self->build_ids, build_id, size);
    return index == YPROF_NOT_INTERNED ? (build_files){0} : self->files.items[index];
}
