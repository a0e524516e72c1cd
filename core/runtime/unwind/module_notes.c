#include "runtime/unwind/module_notes.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "runtime/sandbox.h"

/* A file that still exists is likely to be there for the host, so its exports get few notes. */
enum { EXPORT_NOTES_FOR_A_LIVE_FILE = 4 };

typedef ElfW(Phdr) segment_header;
typedef ElfW(Sym) elf_symbol;

typedef struct segment_list {
    const segment_header *first;
    size_t count;
} segment_list;

unwind_note_fn *unwind_send_note;

static uintptr_t round_up(uintptr_t value, uintptr_t unit)
{
    return (value + unit - 1) & ~(unit - 1);
}

static segment_list find_segments(const struct dl_find_object *found, bool is_program)
{
    /* A program with gaps between its segments is found a segment at a time. */
    if (is_program)
        return (segment_list){pointer_to(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
    const ElfW(Ehdr) *header = found->dlfo_map_start;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return (segment_list){0};
    /* Tools that edit a library may move the table to where it is not mapped at its offset. */
    if (header->e_phoff + header->e_phnum * sizeof(segment_header) > getauxval(AT_PAGESZ))
        return (segment_list){0};
    return (segment_list){pointer_to((uintptr_t)header + header->e_phoff), header->e_phnum};
}

static void read_build_id(const segment_header *segment, module_note *note)
{
    const uintptr_t unit = segment->p_align == 8 ? 8 : 4;
    uintptr_t at = note->bias + segment->p_vaddr;
    const uintptr_t end = at + segment->p_filesz;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *entry = pointer_to(at);
        const uintptr_t content = round_up(at + sizeof *entry + entry->n_namesz, unit);
        if (entry->n_type == NT_GNU_BUILD_ID && entry->n_namesz == sizeof ELF_NOTE_GNU &&
            entry->n_descsz <= BUILD_ID_MAX && content + entry->n_descsz <= end &&
            memcmp(entry + 1, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
            note->identity.build_id_size = entry->n_descsz;
            memcpy(note->identity.build_id, pointer_to(content), entry->n_descsz);
        }
        at = round_up(content + entry->n_descsz, unit);
    }
}

static void read_segments(segment_list segments, module_note *note)
{
    for (size_t i = 0; i < segments.count; i++) {
        const segment_header *segment = &segments.first[i];
        const uintptr_t end = note->bias + segment->p_vaddr + segment->p_filesz;
        if (segment->p_type == PT_LOAD && !note->first_segment_end && end > note->start)
            note->first_segment_end = round_up(end, getauxval(AT_PAGESZ));
        if (segment->p_type == PT_NOTE)
            read_build_id(segment, note);
    }
}

/* printf needs more stack than a signal handler may have. */
static char *append_hex(char *text, uint64_t value)
{
    for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
        *text++ = "0123456789abcdef"[value >> shift & 15];
    *text = '\0';
    return text;
}

static bool read_link(const char *link, char *path)
{
    const ssize_t length = readlink(link, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The kernel's name for the file holds after a chdir, and tells whether it was removed. */
static bool read_mapped_path(note_buffer *buffer)
{
    char link[64];
    char *end = append_hex(stpcpy(link, "/proc/self/map_files/"), buffer->module.start);
    append_hex(stpcpy(end, "-"), buffer->module.first_segment_end);
    return read_link(link, buffer->path) ||
           (buffer->module.identity.is_program && read_link("/proc/self/exe", buffer->path));
}

static bool remove_suffix(char *text, const char *suffix)
{
    const size_t length = strlen(text);
    if (length < strlen(suffix) || strcmp(text + length - strlen(suffix), suffix) != 0)
        return false;
    text[length - strlen(suffix)] = '\0';
    return true;
}

/* Fills in the path and the stamp. False if the file is gone. */
static bool find_file(const char *loaded_as, note_buffer *buffer)
{
    module_identity *identity = &buffer->module.identity;
    /* In a sandbox that hides its files, the name that it was loaded by has to do. */
    const bool stable =
        (identity->build_id_size && is_system_path(loaded_as)) || !sandbox_allows(CALLS_FILES);
    const bool mapped = !stable && read_mapped_path(buffer);
    const bool removed = mapped && remove_suffix(buffer->path, " (deleted)");
    if (!mapped || loaded_as[0] == '/') {
        const char *name = identity->is_program ? pointer_to(getauxval(AT_EXECFN)) : loaded_as;
        *(char *)mempcpy(buffer->path, name, strnlen(name, PATH_MAX - 1)) = '\0';
    }
    if (stable)
        return true;
    struct stat status;
    if (removed || stat(buffer->path, &status) != 0)
        return false;
    if (!identity->build_id_size)
        identify_by_stamp(identity, &status);
    return true;
}

const void *dynamic_table(const struct link_map *map, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these entries only where they are writable. */
        const uintptr_t address = entry->d_un.d_ptr;
        if (entry->d_tag == tag)
            return pointer_to(address < map->l_addr ? address + map->l_addr : address);
    }
    return NULL;
}

/* Only the hash tables tell where the dynamic symbols end. */
static size_t count_dynamic_symbols(const struct link_map *map)
{
    const uint32_t *table = dynamic_table(map, DT_HASH);
    if (table)
        return table[1];
    table = dynamic_table(map, DT_GNU_HASH);
    if (!table)
        return 0;
    const uint32_t first_hashed = table[1];
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(uintptr_t) / sizeof(uint32_t));
    const uint32_t *chains = buckets + table[0];
    uint32_t last = 0;
    for (const uint32_t *bucket = buckets; bucket < chains; bucket++)
        last = *bucket > last ? *bucket : last;
    if (last == 0)
        return 0;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return (size_t)last + 1;
}

static void send_exports(const struct link_map *map, size_t max_notes, note_buffer *buffer)
{
    const elf_symbol *symbols = dynamic_table(map, DT_SYMTAB);
    const char *names = dynamic_table(map, DT_STRTAB);
    const size_t count = symbols && names ? count_dynamic_symbols(map) : 0;
    buffer->exports = (exports_note){NOTE_EXPORTS, buffer->module.start};
    size_t used = sizeof(exports_note);
    for (size_t i = 0; i < count; i++) {
        const exported_function function = {symbols[i].st_value, symbols[i].st_size};
        if (ELF64_ST_TYPE(symbols[i].st_info) != STT_FUNC || symbols[i].st_shndx == SHN_UNDEF)
            continue;
        const char *name = names + symbols[i].st_name;
        const size_t size = sizeof function + strlen(name) + 1;
        if (size > sizeof buffer->bytes - sizeof(exports_note))
            continue;
        if (used + size > sizeof buffer->bytes) {
            unwind_send_note(buffer, used, false);
            used = sizeof(exports_note);
            if (--max_notes == 0)
                return;
        }
        stpcpy(mempcpy(buffer->bytes + used, &function, sizeof function), name);
        used += size;
    }
    if (used > sizeof(exports_note))
        unwind_send_note(buffer, used, false);
}

void identify_module(const struct dl_find_object *found, module_note *note)
{
    memset(note, 0, sizeof *note);
    note->kind = NOTE_MODULE;
    note->start = (uintptr_t)found->dlfo_map_start;
    note->end = (uintptr_t)found->dlfo_map_end;
    note->bias = found->dlfo_link_map->l_addr;
    note->identity.is_program = found->dlfo_link_map->l_name[0] == '\0';
    read_segments(find_segments(found, note->identity.is_program), note);
}

bool locate_module(const struct dl_find_object *found, note_buffer *buffer)
{
    identify_module(found, &buffer->module);
    return find_file(found->dlfo_link_map->l_name, buffer);
}

static segment_list segments_of(const struct dl_find_object *found)
{
    return find_segments(found, found->dlfo_link_map->l_name[0] == '\0');
}

loaded_segment module_segment(const struct dl_find_object *found, uintptr_t address)
{
    const segment_list all = segments_of(found);
    for (const segment_header *each = all.first; each < all.first + all.count; each++) {
        const uintptr_t start = found->dlfo_link_map->l_addr + each->p_vaddr;
        if (each->p_type == PT_LOAD && each->p_flags & PF_R && address - start < each->p_filesz)
            return (loaded_segment){start, start + each->p_filesz};
    }
    return (loaded_segment){0};
}

bool module_is_constant(const struct dl_find_object *found, uintptr_t address)
{
    const segment_list all = segments_of(found);
    for (const segment_header *each = all.first; each < all.first + all.count; each++)
        if (each->p_type == PT_GNU_RELRO &&
            address - found->dlfo_link_map->l_addr - each->p_vaddr < each->p_memsz)
            return true;
    return false;
}

uintptr_t module_header(const struct dl_find_object *found)
{
    const segment_list all = segments_of(found);
    for (const segment_header *each = all.first; each < all.first + all.count; each++)
        if (each->p_type == PT_LOAD && each->p_flags & PF_R && each->p_offset == 0)
            return found->dlfo_link_map->l_addr + each->p_vaddr;
    return 0;
}

module_kind describe_module(const struct dl_find_object *found, bool inherited, note_buffer *buffer)
{
    const struct link_map *map = found->dlfo_link_map;
    const bool exists = locate_module(found, buffer);
    const module_kind kind = is_system_path(buffer->path) ? MODULE_SYSTEM : MODULE_USER;
    /* A program can remove or rewrite its own files, and end, before the host next looks. */
    const bool at_risk = !inherited && (!exists || kind == MODULE_USER);
    unwind_send_note(buffer, sizeof buffer->module + strlen(buffer->path) + 1, at_risk);
    if (at_risk)
        send_exports(map, exists ? EXPORT_NOTES_FOR_A_LIVE_FILE : SIZE_MAX, buffer);
    return kind;
}
