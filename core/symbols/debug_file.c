#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <yprof/support/memory.h>
#include <zlib.h>

#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

typedef struct search {
    const module_identity *identity;
    debug_places *places;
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

/* Under the other system's root, and then here. Frees the path. */
static void try_roots(search *self, char *path)
{
    if (self->places->root)
        try_file(self, yprof_format("%s%s", self->places->root, path));
    try_file(self, path);
}

static void try_build_id(search *self)
{
    const char *given = debug_folders_find(&self->places->folders, self->identity->build_id,
                                           self->identity->build_id_size)
                            .debug;
    if (given)
        try_file(self, yprof_copy(given));
    char hex[BUILD_ID_TEXT];
    build_id_text(self->identity, hex);
    try_roots(self, yprof_format(SYSTEM_DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

static void try_debug_link(search *self, Elf *own, const char *path)
{
    const char *name = dwelf_elf_gnu_debuglink(own, &self->checksum);
    if (!name)
        return;
    char *real_path = realpath(path, NULL);
    const char *folder = real_path ? real_path : path;
    const char *root = self->places->root ?: "";
    const int rooted = strncmp(folder, root, strlen(root)) == 0 ? (int)strlen(root) : 0;
    const int length = (int)(basename(folder) - folder);
    if (strcmp(name, folder + length) != 0)
        try_file(self, yprof_format("%.*s%s", length, folder, name));
    try_file(self, yprof_format("%.*s.debug/%s", length, folder, name));
    try_roots(self,
              yprof_format(SYSTEM_DEBUG_FOLDER "%.*s%s", length - rooted, folder + rooted, name));
    free(real_path);
}

static void try_servers(search *self)
{
    if (self->identity->build_id_size && (self->with_dwarf || self->places->downloads_symbols) &&
        !self->found.elf)
        try_file(self, download_debug_file(self->identity, &self->places->downloads));
}

elf_file debug_file_find(Elf *own, const char *path, const module_identity *identity,
                         bool with_dwarf, debug_places *places)
{
    search self = {identity, places, .with_dwarf = with_dwarf};
    if (identity->build_id_size)
        try_build_id(&self);
    if (own)
        try_debug_link(&self, own, path);
    try_servers(&self);
    return self.found;
}

/* Without a build id if the size is not that of one. */
static module_identity identity_of(const void *id, ssize_t size)
{
    module_identity identity = {0};
    if (size > 0 && size <= BUILD_ID_MAX) {
        identity.build_id_size = (uint32_t)size;
        memcpy(identity.build_id, id, identity.build_id_size);
    }
    return identity;
}

elf_file debug_file_with_symbols(Elf *own, const char *path)
{
    const void *id = NULL;
    const ssize_t size = dwelf_elf_gnu_build_id(own, &id);
    const module_identity identity = identity_of(id, size);
    return debug_file_find(own, path, &identity, false, &(debug_places){0});
}

elf_file debug_file_add_common(Dwarf *dwarf, debug_places *places)
{
    const char *path = NULL;
    const void *id = NULL;
    const ssize_t size = dwarf ? dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id) : 0;
    const module_identity identity = identity_of(id, size);
    if (!identity.build_id_size)
        return (elf_file){0};
    search self = {&identity, places, .with_dwarf = true};
    try_build_id(&self);
    if (*path == '/')
        try_roots(&self, yprof_copy(path));
    /* libdw itself follows a relative path. */
    if (!self.found.elf && !dwarf_getalt(dwarf))
        try_servers(&self);
    if (self.found.dwarf)
        dwarf_setalt(dwarf, self.found.dwarf);
    return self.found;
}
