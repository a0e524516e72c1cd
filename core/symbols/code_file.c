#include "symbols/code_file.h"

#include "symbols/demangle.h"
#include "symbols/folded.h"
#include "trace/wrappers.h"

void code_file_close(code_file *self)
{
    elf_file_close(&self->file);
    YPROF_RELEASE(&self->segments);
    yprof_map_release(&self->allocator_slots);
    YPROF_RELEASE(&self->allocators);
    yprof_map_release(&self->symbols);
    *self = (code_file){0};
}

void code_file_begin(code_file *self)
{
    elf_file_survive_truncation(true);
    if (self->prepared || !self->file.elf)
        return;
    self->prepared = true;
    self->functions = unwind_table_of(self->file.elf);
    self->may_fold =
        linker_can_fold(self->file.elf) && section_named(self->file.elf, ".debug_info");
    size_t size = 0;
    self->bytes = (const uint8_t *)elf_rawfile(self->file.elf, &size);
    GElf_Phdr each;
    for (int i = 0; self->bytes && gelf_getphdr(self->file.elf, i, &each); i++)
        if (each.p_type == PT_LOAD && each.p_offset <= size &&
            each.p_filesz <= size - each.p_offset)
            YPROF_PUSH(&self->segments, each);
}

bool code_file_end(const code_file *self)
{
    elf_file_survive_truncation(false);
    return !elf_file_rewritten(&self->file);
}

const uint8_t *code_file_bytes(const code_file *self, uint64_t address, uint64_t size)
{
    YPROF_EACH (segment, &self->segments) {
        const uint64_t offset = address - segment->p_vaddr;
        if (offset < segment->p_filesz && size <= segment->p_filesz - offset)
            return self->bytes + segment->p_offset + offset;
    }
    return NULL;
}

static bool is_allocator_name(const char *name)
{
    if (!name || strncmp(name, "_Z", 2) == 0)
        return name && (strncmp(name, "_Znw", 4) == 0 || strncmp(name, "_Zna", 4) == 0);
    static const char *const parts[] = {"malloc", "calloc",  "realloc", "valloc",   "aligned_alloc",
                                        "strdup", "strndup", "wcsdup",  "memalign", "mmap"};
    for (size_t i = 0; i < YPROF_COUNT(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

/* The next section of this type after `section`, or NULL. */
static Elf_Scn *next_section(Elf *elf, Elf_Scn *section, uint32_t type, GElf_Shdr *header)
{
    while ((section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, header) && header->sh_type == type)
            break;
    return section;
}

static void read_slots(code_file *self)
{
    Elf *elf = self->file.elf;
    GElf_Shdr table;
    Elf_Data *symbols = elf_getdata(next_section(elf, NULL, SHT_DYNSYM, &table), NULL);
    GElf_Shdr header;
    for (Elf_Scn *at = NULL; symbols && (at = next_section(elf, at, SHT_RELA, &header));) {
        Elf_Data *data = header.sh_flags & SHF_ALLOC ? elf_getdata(at, NULL) : NULL;
        GElf_Rela each;
        GElf_Sym named;
        for (int i = 0; gelf_getrela(data, i, &each); i++) {
            const uint64_t type = GELF_R_TYPE(each.r_info);
            if ((type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT) && each.r_offset &&
                gelf_getsym(symbols, (int)GELF_R_SYM(each.r_info), &named) &&
                is_allocator_name(elf_strptr(elf, table.sh_link, named.st_name)))
                *yprof_map_slot(&self->allocator_slots, each.r_offset) = 1;
        }
    }
}

bool code_file_is_allocator_slot(code_file *self, uint64_t slot)
{
    if (!self->has_slots)
        read_slots(self);
    self->has_slots = true;
    return slot && yprof_map_get(&self->allocator_slots, slot);
}

static void read_exports(code_file *self)
{
    GElf_Shdr table;
    Elf_Data *symbols = elf_getdata(next_section(self->file.elf, NULL, SHT_DYNSYM, &table), NULL);
    GElf_Sym each;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &each); i++)
        if (each.st_size &&
            is_allocator_name(elf_strptr(self->file.elf, table.sh_link, each.st_name)))
            YPROF_PUSH(&self->allocators, each);
}

bool code_file_exports_allocator(code_file *self, uint64_t address)
{
    if (!self->has_exports)
        read_exports(self);
    self->has_exports = true;
    YPROF_EACH (each, &self->allocators)
        if (address - each->st_value < each->st_size)
            return true;
    return false;
}

static void read_symbols(code_file *self)
{
    GElf_Shdr table = {0};
    Elf_Scn *section = next_section(self->file.elf, NULL, SHT_SYMTAB, &table)
                           ?: next_section(self->file.elf, NULL, SHT_DYNSYM, &table);
    Elf_Data *symbols = elf_getdata(section, NULL);
    self->symbol_names = table.sh_link;
    GElf_Sym each;
    for (int i = 0; gelf_getsym(symbols, i, &each); i++) {
        if (GELF_ST_TYPE(each.st_info) != STT_FUNC || !each.st_value)
            continue;
        uint64_t *known = yprof_map_slot(&self->symbols, each.st_value);
        *known = ((*known >> 32) + 1) << 32 | each.st_name;
    }
}

static uint64_t symbols_at(code_file *self, uint64_t function)
{
    if (!self->has_symbols)
        read_symbols(self);
    self->has_symbols = true;
    return yprof_map_get(&self->symbols, function);
}

/* Empty if it has none. */
static const char *symbol_name(code_file *self, uint64_t function)
{
    const uint32_t name = (uint32_t)symbols_at(self, function);
    return elf_strptr(self->file.elf, self->symbol_names, name) ?: "";
}

bool code_file_is_wrapper(code_file *self, uint64_t function)
{
    text_buffer name = {0};
    demangle(symbol_name(self, function), &name);
    YPROF_PUSH(&name, '\0');
    const name_kind kind = kind_of_name(name.items);
    YPROF_RELEASE(&name);
    return kind != NAME_PLAIN && kind != NAME_LIKE_ALLOC;
}

bool code_file_is_part_of(code_file *self, uint64_t part, uint64_t function)
{
    const char *name = symbol_name(self, part);
    const char *whole = symbol_name(self, function);
    const size_t length = strcspn(whole, ".");
    return length && strncmp(name, whole, length) == 0 &&
           (strstr(name + length, ".cold") || strstr(name + length, ".part.")) &&
           name[length] == '.';
}

bool code_file_may_be_folded(code_file *self, uint64_t function)
{
    return self->may_fold && symbols_at(self, function) >> 32 > 1;
}
