#include "symbols/module_data.h"

#include <gelf.h>
#include <pthread.h>

#include "symbols/binary.h"
#include "symbols/symbol_table.h"
#include "symbols/unwind_table.h"

/* A module's file, and the one with its symbols if it is stripped. */
typedef struct module_files {
    elf_file own, separate;
} module_files;

static Elf_Scn *find_section(Elf *elf, uint32_t type, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    while ((section = elf_nextscn(elf, section)) &&
           !(gelf_getshdr(section, header) && header->sh_type == type)) {
    }
    return section;
}

static module_files open_files(const char *path)
{
    module_files files = {elf_file_open(path, NULL)};
    elf_file_finish_open(&files.own, false);
    GElf_Shdr header;
    if (!files.own.elf || find_section(files.own.elf, SHT_SYMTAB, &header))
        return files;
    files.separate = debug_file_with_symbols(files.own.elf, path);
    return files;
}

static void close_files(module_files *files)
{
    elf_file_close(&files->separate);
    elf_file_close(&files->own);
}

/* The file with the fullest symbol table, and that table's type. */
static Elf *best_symbols(const module_files *files, uint32_t *type)
{
    GElf_Shdr header;
    Elf *elf = files->separate.elf ? files->separate.elf : files->own.elf;
    *type = find_section(elf, SHT_SYMTAB, &header) ? SHT_SYMTAB : SHT_DYNSYM;
    return *type == SHT_SYMTAB ? elf : files->own.elf;
}

static bool read_segments(module_data *self, Elf *elf)
{
    GElf_Phdr header;
    uint64_t read_only_start = 0, read_only_end = 0;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_GNU_RELRO) {
            read_only_start = header.p_vaddr;
            read_only_end = header.p_vaddr + header.p_memsz;
        }
    }
    bool loaded = false;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type != PT_LOAD)
            continue;
        if (!loaded)
            self->first_address = header.p_vaddr - header.p_offset;
        loaded = true;
        variable segment = {header.p_vaddr, header.p_vaddr + header.p_memsz};
        if (read_only_start <= segment.start && segment.start < read_only_end)
            segment.start = read_only_end;
        if (header.p_flags & PF_W && segment.start < segment.end)
            YPROF_PUSH(&self->segments, segment);
    }
    return loaded;
}

static bool is_writable(const module_data *self, uint64_t address)
{
    YPROF_EACH (segment, &self->segments)
        if (segment->start <= address && address < segment->end)
            return true;
    return false;
}

/* Whether the name, without its version, is one of the list. */
static bool is_one_of(const char *name, const char *const *list)
{
    for (; *list; list++) {
        if (*name != **list)
            continue;
        const size_t length = strlen(*list);
        if (strncmp(name, *list, length) == 0 && (!name[length] || name[length] == '@'))
            return true;
    }
    return false;
}

static const char suppressions_function[] = "__lsan_default_suppressions";

/* A program that has its allocator linked in calls it without importing anything. */
static void note_function(module_data *self, const GElf_Sym *entry, const char *name,
                          bool is_library)
{
    static const char *const usable_sizes[] = {"malloc_usable_size",
                                               "je_malloc_usable_size",
                                               "_rjem_malloc_usable_size",
                                               "nallocx",
                                               "je_nallocx",
                                               "sallocx",
                                               "je_sallocx",
                                               "tc_nallocx",
                                               "tc_malloc_size",
                                               "mi_usable_size",
                                               "mi_good_size",
                                               NULL};
    const bool imported = entry->st_shndx == SHN_UNDEF;
    if (imported || !is_library)
        self->asks_usable_size |= is_one_of(name, usable_sizes);
    if (imported)
        self->moves_break |= is_one_of(name, (const char *const[]){"sbrk", "brk", NULL});
    else if (is_one_of(name, (const char *const[]){suppressions_function, NULL}))
        self->default_suppressions = entry->st_value;
}

static bool has_text(Elf *elf, size_t section, const char *text)
{
    const Elf_Data *data = elf_getdata(elf_getscn(elf, section), NULL);
    return data && data->d_buf && memmem(data->d_buf, data->d_size, text, strlen(text));
}

static void read_symbols(module_data *self, Elf *elf, uint32_t type, bool is_library)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(elf, type, &header);
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    /* Each name that is read misses the cache, and few of a library's own functions matter. */
    const bool reads_functions =
        data && (!is_library || has_text(elf, header.sh_link, suppressions_function));
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++) {
        const bool is_data = GELF_ST_TYPE(entry.st_info) == STT_OBJECT;
        if (is_data ? !(entry.st_size && is_writable(self, entry.st_value))
                    : !reads_functions && entry.st_shndx != SHN_UNDEF)
            continue;
        const char *name = elf_strptr(elf, header.sh_link, entry.st_name);
        if (!name || !*name)
            continue;
        if (is_data) {
            const uint32_t id = yprof_intern(&self->names, name, strlen(name));
            YPROF_PUSH(&self->variables, {entry.st_value, entry.st_value + entry.st_size,
                                          self->names.entries.items[id].bytes});
        } else {
            note_function(self, &entry, name, is_library);
        }
    }
}

/* Of the names at one address, the largest comes first, then that with the fewest underscores. */
static int compare_variables(const void *left, const void *right)
{
    const variable *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end > b->end ? -1 : 1;
    const int underscores = (int)strspn(a->name, "_") - (int)strspn(b->name, "_");
    return underscores ? underscores : strcmp(a->name, b->name);
}

static void sort_variables(module_data *self)
{
    if (!self->variables.count)
        return;
    qsort(self->variables.items, self->variables.count, sizeof(variable), compare_variables);
    size_t kept = 0;
    YPROF_EACH (each, &self->variables)
        if (!kept || each->start >= self->variables.items[kept - 1].end)
            self->variables.items[kept++] = *each;
    self->variables.count = kept;
}

/* One that is no module has no segments. */
static module_data *read_module(const char *path)
{
    module_data *self = YPROF_NEW(module_data, 1);
    module_files files = open_files(path);
    if (files.own.elf && read_segments(self, files.own.elf)) {
        uint32_t type = 0;
        Elf *elf = best_symbols(&files, &type);
        read_symbols(self, elf, type, strncmp(basename(path), "lib", strlen("lib")) == 0);
        sort_variables(self);
    }
    close_files(&files);
    return self;
}

const module_data *module_data_of(const char *path, const struct stat *status)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static yprof_interner known_files;
    static YPROF_ARRAY(module_data *) modules;

    const struct {
        uint64_t device;
        file_stamp stamp;
    } key = {status->st_dev, file_stamp_of(status)};
    pthread_mutex_lock(&lock);
    const uint32_t id = yprof_intern(&known_files, &key, sizeof key);
    if (id == modules.count)
        YPROF_PUSH(&modules, read_module(path));
    const module_data *found = modules.items[id];
    pthread_mutex_unlock(&lock);
    return found->segments.count ? found : NULL;
}

static int compare_address(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const variable *each = item;
    return address < each->start ? -1 : address >= each->end;
}

const variable *module_variable_at(const module_data *self, uint64_t address)
{
    return self->variables.count ? bsearch(&address, self->variables.items, self->variables.count,
                                           sizeof(variable), compare_address)
                                 : NULL;
}

bool module_function_name(const char *path, uint64_t address, text_buffer *name)
{
    module_files files = open_files(path);
    symbol_table functions = {0};
    uint32_t type = 0;
    Elf *elf = best_symbols(&files, &type);
    symbol_table_add_elf(&functions, elf, type);
    const char *found = symbol_table_find(&functions, address);
    const unwind_table starts = unwind_table_of(files.own.elf);
    append_function_name(name, path, found, unwind_table_function(&starts, address));
    symbol_table_release(&functions);
    close_files(&files);
    return name->count > 0;
}
