#include "runtime/unwind/file_frames.h"

#include "runtime/own_memory.h"
#include "runtime/sandbox.h"
#include "runtime/unwind/cfi.h"

/* Symbols are searched one by one, so a larger table is left alone. */
enum { MAX_SYMBOLS = 1 << 15, MAX_SECTIONS = 256, MAX_FILES = 256 };
/* Zeros after the copy of .debug_frame, where a damaged last entry ends. */
enum { SLACK = 4096, MIN_ENTRY = 16 };

typedef ElfW(Shdr) section_header;
typedef ElfW(Sym) elf_symbol;

typedef struct described_function {
    uintptr_t start;
    const void *description;
} described_function;

/* The head of one mapping, which holds all that it points to but .eh_frame. */
typedef struct file_frames {
    size_t mapped_size;
    uintptr_t bias;
    elf_symbol *symbols;
    size_t symbol_count;
    described_function *functions; /* by start */
    size_t function_count;
} file_frames;

typedef struct useful_sections {
    section_header debug_frame, eh_frame, symbols;
} useful_sections;

static struct {
    _Atomic uintptr_t start; /* of the module; 0 in a vacant slot */
    file_frames *_Atomic frames;
} files[MAX_FILES];

/* Plain system calls: the C library's may be hooked, and are cancellation points. */
static bool read_at(int file, void *into, size_t size, uint64_t offset)
{
    return syscall(SYS_pread64, file, into, size, offset) == (long)size;
}

/* A module starts with the place and size of all its parts, and with its build id. */
static bool is_loaded_file(int file, uintptr_t header)
{
    enum { COMPARED = 1024, PIECE = 128 };
    char piece[PIECE];
    if (!header)
        return false;
    for (size_t at = 0; at < COMPARED; at += PIECE)
        if (!read_at(file, piece, PIECE, at) || memcmp(piece, pointer_to(header + at), PIECE) != 0)
            return false;
    return true;
}

static useful_sections find_sections(int file, bool has_index)
{
    useful_sections found = {0};
    ElfW(Ehdr) header;
    section_header names;
    section_header each;
    if (!read_at(file, &header, sizeof header, 0) || header.e_shnum > MAX_SECTIONS ||
        !read_at(file, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof names))
        return found;
    for (size_t i = 0; i < header.e_shnum; i++) {
        char name[sizeof ".debug_frame"] = "";
        if (!read_at(file, &each, sizeof each, header.e_shoff + i * sizeof each) ||
            each.sh_size > UINT32_MAX || each.sh_type == SHT_NOBITS ||
            each.sh_flags & SHF_COMPRESSED || (has_index && each.sh_flags & SHF_ALLOC))
            continue;
        read_at(file, name, sizeof name, names.sh_offset + each.sh_name);
        if (each.sh_type == SHT_SYMTAB && each.sh_size <= MAX_SYMBOLS * sizeof(elf_symbol))
            found.symbols = each;
        else if (strncmp(name, ".debug_frame", sizeof name) == 0)
            found.debug_frame = each;
        else if (strncmp(name, ".eh_frame", sizeof name) == 0 && each.sh_flags & SHF_ALLOC)
            found.eh_frame = each;
    }
    return found;
}

static uint32_t read_u32(const uint8_t *at)
{
    uint32_t value = 0;
    memcpy(&value, at, sizeof value);
    return value;
}

/* The size of the entry at this offset; 0 if no whole one is there. */
static size_t entry_size(const uint8_t *section, size_t size, size_t offset)
{
    const size_t length = offset + 8 <= size ? read_u32(section + offset) : 0;
    return length >= 4 && length <= size - offset - 4 ? length + 4 : 0;
}

/* .eh_frame differs in how an entry names its common one, and in holding addresses in memory. */
static void convert_debug_frame(uint8_t *section, size_t size, uintptr_t bias)
{
    for (size_t at = 0, step = 0; (step = entry_size(section, size, at)); at += step) {
        const uint32_t common = read_u32(section + at + 4);
        const bool is_function = common < at && step >= 8 + 2 * WORD;
        const uint32_t link = is_function ? (uint32_t)at + 4 - common : 0;
        memcpy(section + at + 4, &link, sizeof link);
        if (!is_function)
            continue;
        uintptr_t extent[2];
        memcpy(extent, section + at + 8, sizeof extent);
        /* Linkers move the entries of discarded code to 0 or 1, or to the very top. */
        if (extent[0] + 2 <= 3)
            memset(section + at + 4, 0, sizeof link);
        extent[0] += bias;
        memcpy(section + at + 8, extent, sizeof extent);
    }
}

static void add_functions(file_frames *self, const uint8_t *section, size_t size)
{
    for (size_t at = 0, step = 0; (step = entry_size(section, size, at)); at += step) {
        const uint32_t link = read_u32(section + at + 4);
        if (step < MIN_ENTRY || link <= 4 || link > at + 4 ||
            !entry_size(section, size, at + 4 - link))
            continue;
        const described_function added = {cfi_extent_of(section + at).start, section + at};
        if (added.start)
            self->functions[self->function_count++] = added;
    }
}

/* Shell's sort: qsort allocates, and the entries are nearly in order. */
static void sort_functions(described_function *all, size_t count)
{
    size_t gap = 1;
    while (gap < count / 3)
        gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3) {
        for (size_t i = gap; i < count; i++) {
            const described_function moved = all[i];
            size_t at = i;
            for (; at >= gap && all[at - gap].start > moved.start; at -= gap)
                all[at] = all[at - gap];
            all[at] = moved;
        }
    }
}

static file_frames *read_frames(int file, const struct dl_find_object *module)
{
    const useful_sections found = find_sections(file, module->dlfo_eh_frame);
    const size_t symbol_count = found.symbols.sh_size / sizeof(elf_symbol);
    const size_t max_functions = (found.debug_frame.sh_size + found.eh_frame.sh_size) / MIN_ENTRY;
    const size_t size = sizeof(file_frames) + symbol_count * sizeof(elf_symbol) +
                        max_functions * sizeof(described_function) + found.debug_frame.sh_size +
                        SLACK;
    file_frames *self = memory_can_spare(size)
                            ? memory_map(size, PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                            : NULL;
    if (!self || !memory_list(self, size))
        return NULL;
    *self = (file_frames){size, module->dlfo_link_map->l_addr, (elf_symbol *)(self + 1)};
    self->functions = (described_function *)(self->symbols + symbol_count);
    if (read_at(file, self->symbols, symbol_count * sizeof(elf_symbol), found.symbols.sh_offset))
        self->symbol_count = symbol_count;
    uint8_t *copy = (uint8_t *)(self->functions + max_functions);
    if (read_at(file, copy, found.debug_frame.sh_size, found.debug_frame.sh_offset)) {
        convert_debug_frame(copy, found.debug_frame.sh_size, self->bias);
        add_functions(self, copy, found.debug_frame.sh_size);
    }
    const uintptr_t loaded = self->bias + found.eh_frame.sh_addr;
    if (found.eh_frame.sh_size &&
        module_segment(module, loaded).end >= loaded + found.eh_frame.sh_size)
        add_functions(self, pointer_to(loaded), found.eh_frame.sh_size);
    sort_functions(self->functions, self->function_count);
    return self;
}

static file_frames *open_frames(const struct dl_find_object *module, note_buffer *buffer)
{
    if (!sandbox_allows(CALLS_FILES) || !locate_module(module, buffer))
        return NULL;
    const int file = (int)syscall(SYS_openat, AT_FDCWD, buffer->path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return NULL;
    const bool is_right = is_loaded_file(file, module_header(module));
    file_frames *frames = is_right ? read_frames(file, module) : NULL;
    syscall(SYS_close, file);
    return frames;
}

/* Threads that race here each fill a slot, and the first one is used from then on. */
const file_frames *file_frames_of(const struct dl_find_object *module, note_buffer *buffer)
{
    const uintptr_t start = (uintptr_t)module->dlfo_map_start;
    for (size_t i = 0; i < MAX_FILES; i++)
        if (files[i].start == start)
            return files[i].frames;
    for (size_t i = 0; i < MAX_FILES; i++) {
        if (files[i].start || !atomic_compare_exchange_strong(&files[i].start, &(uintptr_t){0}, 1))
            continue;
        file_frames *frames = open_frames(module, buffer);
        files[i].frames = frames;
        files[i].start = start;
        return frames;
    }
    return NULL;
}

void file_frames_drop(uintptr_t start)
{
    for (size_t i = 0; i < MAX_FILES; i++) {
        uintptr_t expected = start;
        if (files[i].start != start ||
            !atomic_compare_exchange_strong(&files[i].start, &expected, 1))
            continue;
        file_frames *frames = files[i].frames;
        if (frames && sandbox_allows(CALLS_MEMORY))
            memory_unmap(frames, frames->mapped_size);
        files[i].start = 0;
    }
}

const void *file_frames_description(const file_frames *self, uintptr_t address)
{
    if (!self || !self->function_count)
        return NULL;
    const described_function *entry = self->functions;
    for (size_t count = self->function_count; count > 1; count -= count / 2)
        entry += entry[count / 2].start <= address ? count / 2 : 0;
    return entry->start <= address ? entry->description : NULL;
}

uintptr_t file_frames_function(const file_frames *self, uintptr_t address)
{
    for (size_t i = 0; self && i < self->symbol_count; i++) {
        const elf_symbol *each = &self->symbols[i];
        if (address - self->bias - each->st_value < each->st_size &&
            ELF64_ST_TYPE(each->st_info) == STT_FUNC)
            return self->bias + each->st_value;
    }
    return 0;
}
