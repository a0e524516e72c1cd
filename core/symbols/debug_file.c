#include "symbols/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <unistd.h>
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

/* Frees the path. */
static void try_file(search *self, char *path)
{
    if (!self->found.elf) {
        const module_identity *identity = self->identity->build_id_size ? self->identity : NULL;
        self->found = elf_file_open(path, identity);
        if (self->found.elf && !identity && !has_checksum(self->found.elf, self->checksum))
            elf_file_close(&self->found);
        elf_file_settle(&self->found, self->with_dwarf);
    }
    free(path);
}

static void try_build_id(search *self)
{
    char hex[BUILD_ID_MAX * 2 + 1] = "";
    for (size_t i = 0; i < self->identity->build_id_size; i++)
        snprintf(hex + 2 * i, 3, "%02x", self->identity->build_id[i]);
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

/* The client library brings curl and TLS, which take longer to load than a short run takes, so it
 * is loaded only for those who name a server. */
static void try_debuginfod(search *self)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (self->found.elf || !servers || !servers[strspn(servers, " ")])
        return;
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return;
    void *(*const begin)(void) = dlsym(library, "debuginfod_begin");
    int (*const find)(void *, const unsigned char *, int, char **) =
        dlsym(library, "debuginfod_find_debuginfo");
    void (*const end)(void *) = dlsym(library, "debuginfod_end");
    void *client = begin();
    char *path = NULL;
    const int descriptor =
        client ? find(client, self->identity->build_id, (int)self->identity->build_id_size, &path)
               : -1;
    if (descriptor >= 0) {
        close(descriptor);
        try_file(self, path);
    }
    end(client);
    dlclose(library);
}

elf_file debug_file_find(Elf *own, const char *path, const module_identity *identity,
                         bool with_dwarf)
{
    search self = {.identity = identity, .with_dwarf = with_dwarf};
    if (identity->build_id_size)
        try_build_id(&self);
    if (own)
        try_debug_link(&self, own, path);
    if (identity->build_id_size && with_dwarf)
        try_debuginfod(&self);
    return self.found;
}
