#include "symbols/binary.h"

#include "symbols/debug_file.h"
#include "symbols/debug_info.h"
#include "symbols/symbol_table.h"

struct binary {
    const module_identity *identity;
    const char *path;
    bool wants_debug_info;
    download_budget *downloads;
    bool prepared;
    elf_file own, separate;
    symbol_table symbols;
    debug_info *debug;
};

binary *binary_new(const module_identity *identity, const char *path, bool wants_debug_info,
                   download_budget *downloads)
{
    binary *self = YPROF_NEW(binary, 1);
    *self = (binary){identity, path, wants_debug_info, downloads};
    return self;
}

void binary_unload(binary *self)
{
    debug_info_free(self->debug);
    symbol_table_release(&self->symbols);
    elf_file_close(&self->own);
    elf_file_close(&self->separate);
    *self = (binary){self->identity, self->path, self->wants_debug_info, self->downloads};
}

void binary_free(binary *self)
{
    binary_unload(self);
    free(self);
}

void binary_load(binary *self, elf_file *file)
{
    binary_unload(self);
    self->own = *file;
    *file = (elf_file){0};
    elf_file_finish_open(&self->own, true);
}

void binary_add_exports(binary *self, const void *bytes, size_t size)
{
    if (!self->own.elf)
        symbol_table_add_exports(&self->symbols, bytes, size);
}

static void prepare(binary *self)
{
    self->prepared = true;
    self->debug = debug_info_new(self->own.dwarf);
    if (!self->debug) {
        self->separate = debug_file_find(self->own.elf, self->path, self->identity,
                                         self->wants_debug_info, self->downloads);
        self->debug = debug_info_new(self->separate.dwarf);
    }
    /* A full table has the exported functions too. */
    if (!symbol_table_add_elf(&self->symbols, self->separate.elf, SHT_SYMTAB) &&
        !symbol_table_add_elf(&self->symbols, self->own.elf, SHT_SYMTAB))
        symbol_table_add_elf(&self->symbols, self->own.elf, SHT_DYNSYM);
}

static void look_up(binary *self, uint64_t address, yprof_interner *texts, frame_list *frames)
{
    if (!self->prepared)
        prepare(self);
    if (self->debug)
        debug_info_describe(self->debug, address, texts, frames);
    /* The symbol names the real function, so that it reads the same with and without DWARF. */
    const char *name = symbol_table_find(&self->symbols, address);
    if (!name)
        return;
    if (!frames->count)
        YPROF_PUSH(frames, {.file = ""});
    text_buffer text = {0};
    demangle(name, &text);
    YPROF_LAST(frames).function = text_intern(&text, texts);
}

static bool is_stale(const binary *self)
{
    return elf_file_rewritten(&self->own) || elf_file_rewritten(&self->separate);
}

void binary_describe(binary *self, uint64_t address, yprof_interner *texts, frame_list *frames)
{
    if (is_stale(self)) {
        elf_file again = elf_file_open(self->path, self->identity);
        binary_load(self, &again);
    }
    look_up(self, address, texts, frames);
    if (is_stale(self))
        frames->count = 0;
}
