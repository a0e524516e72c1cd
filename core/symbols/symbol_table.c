#include "symbols/symbol_table.h"

#include "protocol/note.h"

#include <gelf.h>

static void add(symbol_table *table, exported_function extent, function_symbol function)
{
    ranges_add(&table->by_address, extent.address, extent.address + extent.size,
               table->functions.count);
    YPROF_PUSH(&table->functions, function);
}

static void add_section(symbol_table *table, Elf *elf, Elf_Scn *section, size_t names)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(data, i, &entry); i++) {
        if (GELF_ST_TYPE(entry.st_info) != STT_FUNC || entry.st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_strptr(elf, names, entry.st_name);
        if (name)
            add(table, (exported_function){entry.st_value, entry.st_size},
                (function_symbol){name, GELF_ST_BIND(entry.st_info) == STB_LOCAL,
                                  GELF_ST_BIND(entry.st_info) == STB_WEAK});
    }
}

bool symbol_table_add_elf(symbol_table *table, Elf *elf, uint32_t section_type)
{
    bool found = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == section_type) {
            add_section(table, elf, section, header.sh_link);
            found = true;
        }
    }
    return found;
}

void symbol_table_add_exports(symbol_table *table, const char *bytes, size_t size)
{
    exported_function extent;
    for (size_t at = 0; at + sizeof extent < size;) {
        memcpy(&extent, bytes + at, sizeof extent);
        const char *name = bytes + at + sizeof extent;
        const size_t length = strlen(name);
        /* Every process that maps the module may send them. */
        const size_t known = table->exported_names.entries.count;
        const uint32_t id = yprof_intern(&table->exported_names, name, length);
        if (id == known)
            add(table, extent, (function_symbol){table->exported_names.entries.items[id].bytes});
        at += sizeof extent + length + 1;
    }
}

void symbol_table_release(symbol_table *table)
{
    ranges_release(&table->by_address);
    YPROF_RELEASE(&table->functions);
    yprof_interner_release(&table->exported_names);
}

/* Lower is better. Of the names of one function, programmers know the exported one with the fewest
 * leading underscores that is not kept only for old binaries (NAME@VERSION), then the shortest. */
static uint64_t name_rank(const function_symbol *function)
{
    const char *name = function->name;
    const size_t length = strcspn(name, "@");
    const bool is_compat = name[length] == '@' && name[length + 1] != '@';
    return (uint64_t)function->is_local << 56 | (uint64_t)(uint8_t)strspn(name, "_") << 48 |
           (uint64_t)is_compat << 40 | length;
}

static bool is_better(const function_symbol *a, const function_symbol *b)
{
    return name_rank(a) != name_rank(b) ? name_rank(a) < name_rank(b)
                                        : strcmp(a->name, b->name) < 0;
}

const char *symbol_table_find(symbol_table *table, uint64_t address)
{
    const code_range *nearest = ranges_find(&table->by_address, address);
    if (!nearest)
        return NULL;
    const function_symbol *best = &table->functions.items[nearest->value];
    for (const code_range *alias = nearest;
         (alias = ranges_next(&table->by_address, alias, address)) &&
         alias->start == nearest->start;)
        if (is_better(&table->functions.items[alias->value], best))
            best = &table->functions.items[alias->value];
    return *best->name ? best->name : NULL;
}

symbol_list symbol_table_all(symbol_table *table, uint64_t address)
{
    symbol_list all = {0};
    const code_range *nearest = ranges_find(&table->by_address, address);
    for (const code_range *each = nearest; each && each->start == nearest->start;
         each = ranges_next(&table->by_address, each, address))
        if (each->end == nearest->end)
            YPROF_PUSH(&all, table->functions.items[each->value]);
    return all;
}
