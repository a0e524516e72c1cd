#include "hooks/module_file.h"

#include <fcntl.h>
#include <unistd.h>

#include "hooks/find_texts.h"
#include "symbols/debug_file.h"

enum { MAX_SEGMENTS = 64, MAX_COPY = 1 << 30 };

/* ---- Finding it ---- */

/* Frees the path. The stamp tells a stripped copy from the file that it was made of. */
static bool open_path(module_file *self, char *path, const module_identity *identity,
                      bool any_stamp)
{
    self->file = elf_file_open(path, identity);
    free(path);
    if (!any_stamp && memcmp(&self->file.stamp, &identity->stamp, sizeof identity->stamp) != 0)
        elf_file_close(&self->file);
    return self->file.elf;
}

static bool open_file(module_file *self, pid_t pid, const module_identity *identity,
                      const char *path)
{
    static const char own[] = "/proc/self/";
    if (strncmp(path, own, strlen(own)) == 0)
        return open_path(self, yprof_format("/proc/%d/%s", pid, path + strlen(own)), identity,
                         false);
    self->is_public = open_path(self, yprof_copy(path), identity, false);
    return self->is_public ||
           open_path(self, yprof_format("/proc/%d/root%s", pid, path), identity, false) ||
           (identity->is_program && open_path(self, yprof_format("/proc/%d/exe", pid),
                                              identity->build_id_size ? identity : NULL, true));
}

static bool read_at(int memory, void *data, size_t size, uint64_t address)
{
    return pread(memory, data, size, (off_t)address) == (ssize_t)size;
}

/* A service that has run for long has often had its libraries replaced on disk. Their loaded
 * segments still hold the exported symbols. Returns the module's bias in `bias`. */
static bool copy_memory(module_file *self, int memory, uint64_t start, uint64_t *bias)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!read_at(memory, &header, sizeof header, start) || header.e_phnum > MAX_SEGMENTS ||
        !read_at(memory, segments, header.e_phnum * sizeof *segments, start + header.e_phoff))
        return false;
    size_t size = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset > MAX_COPY || segment->p_filesz > MAX_COPY)
            return false;
        if (!self->copy)
            *bias = start - (segment->p_vaddr - segment->p_offset);
        const size_t end = YPROF_MAX(size, segment->p_offset + segment->p_filesz);
        self->copy = yprof_reallocate(self->copy, end + 1, 1);
        memset(self->copy + size, 0, end - size);
        size = end;
        if (!read_at(memory, self->copy + segment->p_offset, segment->p_filesz,
                     *bias + segment->p_vaddr))
            return false;
    }
    if (size < sizeof header)
        return false;
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    memcpy(self->copy, &header, sizeof header);
    self->file = (elf_file){.elf = elf_memory(self->copy, size), .descriptor = -1};
    return self->file.elf;
}

static bool open_memory(module_file *self, pid_t pid, uint64_t start, uint64_t *bias)
{
    char *path = yprof_format("/proc/%d/mem", pid);
    const int memory = start ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    free(path);
    if (memory < 0)
        return false;
    const bool copied = copy_memory(self, memory, start, bias);
    close(memory);
    return copied;
}

/* ---- Reading it ---- */

const uint8_t *module_bytes(const module_file *self, uint64_t address, size_t *size)
{
    YPROF_EACH (segment, &self->segments) {
        const uint64_t offset = address - segment->p_vaddr;
        if (offset < segment->p_filesz) {
            *size = segment->p_filesz - offset;
            return self->bytes + segment->p_offset + offset;
        }
    }
    *size = 0;
    return NULL;
}

static const char *text_at(const module_file *self, uint64_t address)
{
    size_t size = 0;
    const uint8_t *text = module_bytes(self, address, &size);
    return text && memchr(text, 0, size) ? (const char *)text : "";
}

/* The loader has added the bias to the addresses in a copy of memory. */
static void read_dynamic_section(module_file *self, uint64_t address, uint64_t bias)
{
    size_t size = 0;
    const uint8_t *entries = module_bytes(self, address, &size);
    uint64_t soname = 0;
    YPROF_ARRAY(uint64_t) tables = {0};
    for (Elf64_Dyn entry = {DT_NEEDED}; size >= sizeof entry && entry.d_tag != DT_NULL;
         entries += sizeof entry, size -= sizeof entry) {
        memcpy(&entry, entries, sizeof entry);
        const Elf64_Sxword tag = entry.d_tag;
        const uint64_t table = entry.d_un.d_ptr - (entry.d_un.d_ptr < bias ? 0 : bias);
        if (tag == DT_SONAME)
            soname = entry.d_un.d_val;
        if (tag == DT_SYMTAB)
            self->dynamic_symbols = table;
        if (tag == DT_STRTAB)
            self->dynamic_names = table;
        if (tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH || tag == DT_VERSYM)
            YPROF_PUSH(&tables, table);
    }
    /* Nothing gives the number of symbols, but every linker puts one of these straight after. */
    YPROF_EACH (table, &tables)
        if (*table > self->dynamic_symbols &&
            (!self->dynamic_symbols_end || *table < self->dynamic_symbols_end))
            self->dynamic_symbols_end = *table;
    YPROF_RELEASE(&tables);
    self->soname = soname ? text_at(self, self->dynamic_names + soname) : "";
}

bool module_file_open(module_file *self, pid_t pid, const plan_request *request, const char *path)
{
    *self = (module_file){.is_program = request->identity.is_program};
    elf_version(EV_CURRENT);
    uint64_t bias = 0;
    if (open_file(self, pid, &request->identity, path))
        elf_file_finish_open(&self->file, false);
    else
        open_memory(self, pid, request->start, &bias);
    if (!self->file.elf || gelf_getclass(self->file.elf) != ELFCLASS64)
        return false;
    self->bytes = (const uint8_t *)elf_rawfile(self->file.elf, &self->size);
    uint64_t dynamic = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(self->file.elf, i, &segment); i++) {
        if (segment.p_type == PT_DYNAMIC)
            dynamic = segment.p_vaddr;
        if (segment.p_type != PT_LOAD || segment.p_offset > self->size ||
            segment.p_filesz > self->size - segment.p_offset)
            continue;
        if (!self->segments.count)
            self->start = segment.p_vaddr;
        self->end = segment.p_vaddr + segment.p_memsz;
        YPROF_PUSH(&self->segments, segment);
    }
    read_dynamic_section(self, dynamic, bias);
    return self->segments.count;
}

void module_file_close(module_file *self)
{
    elf_file_close(&self->file);
    free(self->copy);
    YPROF_RELEASE(&self->segments);
}

uint32_t module_find_constants(const module_file *self, const char *const *texts, size_t count)
{
    GElf_Shdr header;
    if (gelf_getshdr(section_named(self->file.elf, ".rodata"), &header)) {
        size_t size = 0;
        const uint8_t *bytes = module_bytes(self, header.sh_addr, &size);
        return bytes ? find_texts(bytes, YPROF_MIN(size, header.sh_size), texts, count) : 0;
    }
    uint32_t found = 0;
    YPROF_EACH (segment, &self->segments)
        if (!(segment->p_flags & PF_W))
            found |= find_texts(self->bytes + segment->p_offset, segment->p_filesz, texts, count);
    return found;
}

/* ---- Its functions ---- */

typedef struct symbol_list {
    const uint8_t *symbols;
    size_t size;
    const char *names;
    size_t names_size;
    bool dynamic;
} symbol_list;

static void visit_symbols(symbol_list list, function_visit_fn *visit, void *context)
{
    while (list.names_size && list.names[list.names_size - 1])
        list.names_size--;
    /* GNU ld lists the symbols that it has hidden under a file without a name. */
    bool in_no_file = false;
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= list.size; at += sizeof symbol) {
        /* Exported names are in no order, so each is a cache miss. */
        memcpy(&symbol,
               list.symbols + YPROF_MIN(at + 16 * sizeof symbol, list.size - sizeof symbol),
               sizeof symbol);
        __builtin_prefetch(list.names + YPROF_MIN(symbol.st_name, list.names_size));
        memcpy(&symbol, list.symbols + at, sizeof symbol);
        if (symbol.st_name >= list.names_size || symbol.st_shndx == SHN_UNDEF)
            continue;
        const char *name = list.names + symbol.st_name;
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FILE)
            in_no_file = !*name;
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC)
            continue;
        module_function function = {symbol.st_value, symbol.st_size, RANK_STATIC};
        if (ELF64_ST_BIND(symbol.st_info) != STB_LOCAL)
            function.rank = list.dynamic ? RANK_EXPORTED : RANK_GLOBAL;
        else if (in_no_file || ELF64_ST_VISIBILITY(symbol.st_other) != STV_DEFAULT)
            function.rank = RANK_HIDDEN;
        visit(context, name, &function);
    }
}

static bool visit_sections(Elf *elf, uint32_t type, function_visit_fn *visit, void *context)
{
    bool any = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != type)
            continue;
        const Elf_Data *symbols = elf_rawdata(section, NULL);
        const Elf_Data *names = elf_rawdata(elf_getscn(elf, header.sh_link), NULL);
        if (!symbols || !symbols->d_buf || !names || !names->d_buf)
            continue;
        visit_symbols((symbol_list){symbols->d_buf, symbols->d_size, names->d_buf, names->d_size,
                                    type == SHT_DYNSYM},
                      visit, context);
        any = true;
    }
    return any;
}

void module_visit_functions(const module_file *self, function_visit_fn *visit, void *context)
{
    if (!visit_sections(self->file.elf, SHT_DYNSYM, visit, context) && self->dynamic_symbols_end) {
        symbol_list list = {.dynamic = true};
        list.symbols = module_bytes(self, self->dynamic_symbols, &list.size);
        list.size = YPROF_MIN(list.size, self->dynamic_symbols_end - self->dynamic_symbols);
        list.names = (const char *)module_bytes(self, self->dynamic_names, &list.names_size);
        visit_symbols(list, visit, context);
    }
    visit_sections(self->file.elf, SHT_SYMTAB, visit, context);
}

bool module_visit_debug_functions(const module_file *self, const char *path,
                                  function_visit_fn *visit, void *context)
{
    elf_file debug = debug_file_with_symbols(self->file.elf, path);
    const bool found = debug.elf && visit_sections(debug.elf, SHT_SYMTAB, visit, context);
    elf_file_close(&debug);
    return found;
}
