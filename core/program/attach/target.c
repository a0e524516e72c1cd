#include "program/attach/target.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "program/procfs.h"
#include "symbols/elf_file.h"

#define OUR_PREFIX "libyprof_"

bool target_read(const target *self, uint64_t address, void *bytes, size_t size)
{
    return pread(self->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

bool target_write(const target *self, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(self->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

/* The start holds the headers and the build id. */
static bool is_mapped_at(const target *self, uint64_t start, int file)
{
    char mapped[1024];
    char stored[sizeof mapped];
    return target_read(self, start, mapped, sizeof mapped) &&
           pread(file, stored, sizeof stored, 0) == sizeof stored &&
           memcmp(mapped, stored, sizeof stored) == 0;
}

/* A service may outlive its files, or have them under a root of its own. */
static int find_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                     char **found, Elf **elf)
{
    const target *self = *context;
    char *paths[] = {yprof_format("/proc/%d/root/%s", self->living, name), yprof_copy(name),
                     yprof_format("/proc/%d/exe", self->living)};
    int file = -1;
    for (size_t i = 0; i < YPROF_COUNT(paths); i++) {
        struct stat status;
        if (file < 0 && stat(paths[i], &status) == 0 && S_ISREG(status.st_mode))
            file = open(paths[i], O_RDONLY | O_CLOEXEC);
        if (file >= 0 && !is_mapped_at(self, start, file)) {
            close(file);
            file = -1;
        }
        free(paths[i]);
    }
    if (file >= 0)
        return file;
    char in_memory[32]; /* under this name, libdwfl rebuilds a module from the process's memory */
    snprintf(in_memory, sizeof in_memory, "[vdso: %d]", self->living);
    return dwfl_linux_proc_find_elf(module, context, in_memory, start, found, elf);
}

static int no_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr start,
                         const char *path, const char *link, GElf_Word checksum, char **found)
{
    (void)module, (void)context, (void)name, (void)start;
    (void)path, (void)link, (void)checksum, (void)found;
    return -1;
}

typedef struct mapped_file {
    char *path;
    uint64_t start, end;
    bool has_code;
} mapped_file;

static void report_module(target *self, mapped_file *file)
{
    Dwfl_Module *module =
        file->has_code ? dwfl_report_module(self->modules, file->path, file->start, file->end)
                       : NULL;
    void **context = NULL;
    if (dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL))
        *context = self;
    free(file->path);
    *file = (mapped_file){0};
}

static void report_modules(target *self, FILE *maps)
{
    mapped_file file = {0};
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, maps) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        const char *path = strchr(line, '/') ?: strstr(line, "[vdso]");
        if (!path)
            continue;
        char *rest = NULL; /* "START-END rwxp OFFSET ..." */
        const uint64_t start = strtoull(line, &rest, 16);
        const uint64_t end = strtoull(rest + 1, &rest, 16);
        if (!file.path || strcmp(file.path, path) != 0) {
            report_module(self, &file);
            file = (mapped_file){yprof_copy(path), start};
        }
        file.end = end;
        file.has_code |= rest[strlen(" rw")] == 'x';
    }
    report_module(self, &file);
    free(line);
}

/* What follows a module's code, up to the end of the page; or 0 if that is less than `size`. */
static uint64_t find_padding(Dwfl_Module *module, size_t size)
{
    GElf_Addr bias = 0;
    Elf *elf = dwfl_module_getelf(module, &bias);
    const uint64_t page = (uint64_t)getpagesize();
    uint64_t padding = 0;
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        const uint64_t end = segment.p_vaddr + segment.p_memsz;
        if (segment.p_type != PT_LOAD)
            continue;
        if (padding && segment.p_vaddr / page == padding / page)
            padding = 0;
        if (!padding && segment.p_flags & PF_X && end % page && page - end % page >= size)
            padding = end;
    }
    return padding ? padding + bias : 0;
}

/* Too many only cost another try. */
static bool may_name_allocator(const char *name)
{
    static const char *const parts[] = {"alloc", "free", "je_", "mi_", "tc_", "arena", "tcache"};
    for (size_t i = 0; i < YPROF_COUNT(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

/* NULL unless the module defines it. `symbol` gets its address in the process. */
static const char *symbol_at(Dwfl_Module *module, int index, GElf_Sym *symbol)
{
    GElf_Addr address = 0;
    const char *name = dwfl_module_getsym_info(module, index, symbol, &address, NULL, NULL, NULL);
    symbol->st_value = address;
    return name && symbol->st_shndx != SHN_UNDEF ? name : NULL;
}

static code_range find_export(Dwfl_Module *module, const char *wanted)
{
    const int count = dwfl_module_getsymtab(module);
    const size_t length = strlen(wanted);
    for (int i = YPROF_MAX(dwfl_module_getsymtab_first_global(module), 1); i < count; i++) {
        GElf_Sym symbol;
        const char *name = symbol_at(module, i, &symbol);
        if (name && strncmp(name, wanted, length) == 0 && (!name[length] || name[length] == '@'))
            return (code_range){symbol.st_value, symbol.st_value + symbol.st_size};
    }
    return (code_range){0};
}

/* False if it is stripped. */
static bool add_allocator_functions(target *self, Dwfl_Module *module)
{
    const int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        const char *name = symbol_at(module, i, &symbol);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && may_name_allocator(name))
            YPROF_PUSH(&self->ranges,
                       {symbol.st_value, symbol.st_value + symbol.st_size, CODE_LOCKING});
    }
    return dwfl_module_getsymtab_first_global(module) > 1;
}

static void find_libc_functions(target *self, Dwfl_Module *libc)
{
    self->libc.errno_location = find_export(libc, "__errno_location").start;
    self->libc.dlopen = find_export(libc, "dlopen").start;
    self->libc.dlsym = find_export(libc, "dlsym").start;
    self->libc.dlerror = find_export(libc, "dlerror").start;
    self->libc.snprintf = find_export(libc, "snprintf").start;
    self->libc.syscall = find_export(libc, "syscall").start;
    self->libc.setcancelstate = find_export(libc, "pthread_setcancelstate").start;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* As "libc.so.6", also from "/memfd:libc.so.6 (deleted)"; but then with that end. */
static const char *file_name(const char *path)
{
    return starts_with(path, "/memfd:") ? strchr(path, ':') + 1 : basename(path);
}

typedef struct survey {
    target *process;
    char program[PATH_MAX];
    size_t spare_size;
} survey;

/* Modules come from the lowest address up. The first C library was mapped before any that dlmopen
 * added, and so it comes last. */
static int survey_module(Dwfl_Module *module, void **unused, const char *path, Dwarf_Addr start,
                         void *context)
{
    (void)unused;
    const survey *state = context;
    target *self = state->process;
    const char *name = file_name(path);
    code_range whole = {start};
    dwfl_module_info(module, NULL, NULL, &whole.end, NULL, NULL, NULL, NULL);
    dwfl_module_eh_cfi(module, &(Dwarf_Addr){0}); /* now, and not while a thread is stopped */
    const code_range loader_state =
        starts_with(name, "ld-") ? find_export(module, "_rtld_global") : (code_range){0};
    const bool is_program = strcmp(path, state->program) == 0;

    if (starts_with(name, "libc.so") || starts_with(name, "libc-2.")) {
        whole.kind = CODE_LIBC;
        find_libc_functions(self, module);
        /* It prints with an arena locked, and may sleep there. */
        const code_range stats = find_export(module, "malloc_stats");
        YPROF_PUSH(&self->ranges, {stats.start, stats.end, CODE_LOCKING});
    } else if (loader_state.start) {
        whole.kind = CODE_LOCKING;
        self->loader_state = loader_state;
    } else if (starts_with(name, "libgcc_s")) {
        whole.kind = CODE_LOCKING;
    } else if (starts_with(name, "[vdso]") || starts_with(name, OUR_PREFIX)) {
        whole.kind = CODE_LIBC;
    } else if (find_export(module, "malloc").start) {
        if (!is_program)
            whole.kind = CODE_LOCKING;
        else if (!add_allocator_functions(self, module))
            whole.kind = CODE_MAY_ALLOCATE;
    }
    if (whole.kind != CODE_PROGRAM)
        YPROF_PUSH(&self->ranges, whole);
    /* Best in a module that is never unloaded. */
    if (*path == '/' && (!self->spare_code || whole.kind == CODE_LIBC || loader_state.start))
        self->spare_code = find_padding(module, state->spare_size) ?: self->spare_code;
    return DWARF_CB_OK;
}

bool target_open(target *self, pid_t pid, size_t spare_size, yprof_error *error)
{
    static const Dwfl_Callbacks callbacks = {find_file, no_debug_file};
    *self = (target){pid, procfs_living_thread(pid)};
    /* Before the mappings, so that they cannot be from before an exec that it is not. */
    self->memory = procfs_open(self->living, "mem", O_RDWR);
    FILE *maps = self->memory < 0 ? NULL : fdopen(procfs_open(self->living, "maps", O_RDONLY), "r");
    if (!maps)
        return yprof_fail(error, "cannot read its memory: %s", strerror(errno));
    self->modules = dwfl_begin(&callbacks);
    report_modules(self, maps);
    fclose(maps);
    dwfl_report_end(self->modules, NULL, NULL);

    survey state = {self, .spare_size = spare_size};
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", self->living);
    if (readlink(link, state.program, sizeof state.program - 1) < 0)
        return yprof_fail(error, "cannot find its program: %s", strerror(errno));
    dwfl_getmodules(self->modules, survey_module, &state, 0);
    self->lacks_libc = !self->libc.errno_location;
    if (self->lacks_libc)
        return yprof_fail(error, "it has not loaded glibc, which the profiler needs");
    if (!self->libc.dlopen || !self->libc.dlsym || !self->libc.dlerror)
        return yprof_fail(error, "its glibc is older than 2.35; run it on a newer one");
    if (!self->spare_code)
        return yprof_fail(error, "its code has no room for the profiler's; start it under yprof");
    return dwfl_linux_proc_attach(self->modules, self->living, true) == 0 ||
           yprof_fail(error, "cannot read its stacks: %s", dwfl_errmsg(-1));
}

void target_close(target *self)
{
    if (self->memory >= 0)
        close(self->memory);
    dwfl_end(self->modules);
    YPROF_RELEASE(&self->ranges);
    *self = (target){.memory = -1};
}

code_kind target_code_kind(const target *self, uint64_t address)
{
    YPROF_EACH (range, &self->ranges)
        if (address >= range->start && address < range->end)
            return range->kind;
    return CODE_PROGRAM;
}

typedef struct library_search {
    const char *name;
    Dwfl_Module *found;
} library_search;

static int match_name(Dwfl_Module *module, void **unused, const char *path, Dwarf_Addr start,
                      void *context)
{
    (void)unused, (void)start;
    library_search *search = context;
    if (starts_with(file_name(path), search->name))
        search->found = module;
    return DWARF_CB_OK;
}

library_state target_library(const target *self, const char *path)
{
    library_search search = {basename(path)};
    dwfl_getmodules(self->modules, match_name, &search, 0);
    if (!search.found)
        return LIBRARY_MISSING;
    const unsigned char *theirs = NULL;
    const int size = dwfl_module_build_id(search.found, &theirs, &(GElf_Addr){0});
    elf_file file = elf_file_open(path, NULL);
    const void *ours = NULL;
    const bool same = file.elf && dwelf_elf_gnu_build_id(file.elf, &ours) == size &&
                      (size <= 0 || memcmp(ours, theirs, (size_t)size) == 0);
    elf_file_close(&file);
    return same ? LIBRARY_LOADED : LIBRARY_DIFFERS;
}
