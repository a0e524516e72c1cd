#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <yprof/support/memory.h>
#include <zlib.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

typedef struct search {
    const module_identity *identity;
    GElf_Word checksum; /* of the debug file, for a module without a build id */
    bool with_dwarf;
    elf_file found;
} search;

static bool has_checksum(Elf *elf, GElf_Word expected)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    return crc32_z(0, (const Bytef *)bytes, size) == expected;
}

/* Frees the path, which may be NULL. */
static void try_file(search *self, char *path)
{
    if (path && !self->found.elf) {
        const module_identity *identity = self->identity->build_id_size ? self->identity : NULL;
        self->found = elf_file_open(path, identity);
        if (self->found.elf && !identity && !has_checksum(self->found.elf, self->checksum))
            elf_file_close(&self->found);
        elf_file_finish_open(&self->found, self->with_dwarf);
    }
    free(path);
}

static void try_build_id(search *self)
{
    char hex[BUILD_ID_TEXT];
    build_id_text(self->identity, hex);
    try_file(self, yprof_format(SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

static void try_debug_link(search *self, Elf *own, const char *path)
{
    const char *name = dwelf_elf_gnu_debuglink(own, &self->checksum);
    if (!name)
        return;
    char *real_path = realpath(path, NULL);
    const char *folder = real_path ? real_path : path;
    const int length = (int)(basename(folder) - folder);
    if (strcmp(name, folder + length) != 0)
        try_file(self, yprof_format("%.*s%s", length, folder, name));
    try_file(self, yprof_format("%.*s.debug/%s", length, folder, name));
    try_file(self, yprof_format(SYSTEM_DEBUG_FOLDER "%.*s%s", length, folder, name));
    free(real_path);
}

elf_file debug_file_find(Elf *own, const char *path, const module_identity *identity,
                         bool with_dwarf, download_budget *budget)
{
    search self = {.identity = identity, .with_dwarf = with_dwarf};
    if (identity->build_id_size)
        try_build_id(&self);
    if (own)
        try_debug_link(&self, own, path);
    if (identity->build_id_size && with_dwarf && !self.found.elf)
        try_file(&self, download_debug_file(identity, budget));
    return self.found;
}
