#include "symbols/folded.h"

#include "symbols/machine_code.h"

bool linker_can_fold(Elf *elf)
{
    if (!elf)
        return false;
    if (section_named(elf, ".note.gnu.gold-version"))
        return true;
    const Elf_Data *tools = elf_getdata(section_named(elf, ".comment"), NULL);
    return tools && tools->d_buf &&
           (memmem(tools->d_buf, tools->d_size, "LLD ", strlen("LLD ")) ||
            memmem(tools->d_buf, tools->d_size, "mold ", strlen("mold ")));
}

/* NULL unless that many bytes are there. */
static const uint8_t *loaded_bytes(Elf *code, uint64_t address, uint64_t size)
{
    size_t file_size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(code, &file_size);
    GElf_Phdr each;
    for (int i = 0; file && gelf_getphdr(code, i, &each); i++) {
        const uint64_t offset = address - each.p_vaddr + each.p_offset;
        if (each.p_type == PT_LOAD && address - each.p_vaddr < each.p_filesz &&
            offset < file_size && size <= file_size - offset)
            return file + offset;
    }
    return NULL;
}

/* Where the function leads if it is only "[endbr64] jmp" on x86-64; else 0. */
static uint64_t jump_target(Elf *code, code_range function)
{
    enum { ENDBR_SIZE = 4, SHORT_SIZE = 2, SHORT_JUMP = 0xeb, NEAR_SIZE = 5, NEAR_JUMP = 0xe9 };
    const uint64_t whole = function.end - function.start;
    const uint8_t *bytes =
        whole <= ENDBR_SIZE + NEAR_SIZE ? loaded_bytes(code, function.start, whole) : NULL;
    if (!bytes)
        return 0;
    const uint64_t at =
        whole > NEAR_SIZE && memcmp(bytes, ENDBR64, ENDBR_SIZE) == 0 ? ENDBR_SIZE : 0;
    if (whole - at == SHORT_SIZE && bytes[at] == SHORT_JUMP)
        return function.end + (uint64_t)(int8_t)bytes[at + 1];
    return whole - at == NEAR_SIZE && bytes[at] == NEAR_JUMP
               ? follow_distance(bytes + at + 1, function.start + at + 1)
               : 0;
}

range_index find_thunks(symbol_table *symbols, Elf *code)
{
    range_index thunks = {0};
    /* The first search sorts the ranges, so it must not come while they are being read. */
    ranges_find(&symbols->by_address, 0);
    YPROF_EACH (function, &symbols->by_address.ranges) {
        const uint64_t target = jump_target(code, *function);
        const code_range *kept = target ? ranges_find(&symbols->by_address, target) : NULL;
        if (kept && kept->start == target)
            ranges_add(&thunks, kept->start, kept->end, function->start);
    }
    return thunks;
}

/* C++ and Rust have no aliases but the variants of a constructor, which read the same, and
 * destructors that only call their base's. Nothing in a symbol tells an alias in C, so there it
 * takes a linker that folds, or names that are all private, as GCC leaves them when it folds. */
static bool is_own_function(const function_symbol *function, const char *name, debug_info *debug,
                            bool by_linker, bool all_local)
{
    if (is_mangled(function->name))
        return by_linker || !strstr(name, "::~");
    if (by_linker && debug && !all_local)
        return debug_info_defines(debug, name);
    const bool like_an_alias = *name == '_' || function->is_weak || strchr(function->name, '@');
    return !like_an_alias && (by_linker || all_local);
}

static int compare_names(const void *one, const void *other)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* The names are interned. */
static void sort_and_merge(name_list *names)
{
    if (names->count < 2)
        return;
    qsort((void *)names->items, names->count, sizeof *names->items, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < names->count; i++)
        if (names->items[i] != names->items[kept - 1])
            names->items[kept++] = names->items[i];
    names->count = kept;
}

static const char *demangled(const char *symbol_name, yprof_interner *texts)
{
    text_buffer text = {0};
    demangle(symbol_name ?: "", &text);
    return text_intern(&text, texts);
}

name_list folded_functions(symbol_table *symbols, range_index *thunks, debug_info *debug,
                           bool by_linker, uint64_t address, yprof_interner *texts)
{
    name_list names = {0};
    symbol_list all = symbol_table_all(symbols, address);
    bool all_local = true;
    YPROF_EACH (function, &all)
        all_local &= function->is_local;
    for (size_t i = 0; all.count > 1 && i < all.count; i++) {
        const char *name = demangled(all.items[i].name, texts);
        if (*name && is_own_function(&all.items[i], name, debug, by_linker, all_local))
            YPROF_PUSH(&names, name);
    }
    YPROF_RELEASE(&all);
    for (const code_range *thunk = ranges_find(thunks, address); thunk && debug;
         thunk = ranges_next(thunks, thunk, address)) {
        if (!debug_info_is_thunk(debug, thunk->value, thunk->start))
            continue;
        YPROF_PUSH(&names, demangled(symbol_table_find(symbols, address), texts));
        YPROF_PUSH(&names, demangled(symbol_table_find(symbols, thunk->value), texts));
    }
    sort_and_merge(&names);
    return names;
}

const char *folded_name(const name_list *all, yprof_interner *texts)
{
    enum { MAX_SHOWN = 60 };
    const char *name = all->items[0];
    const char *other = all->items[1];
    const size_t others = all->count - 1;
    char *marked = others == 1 && strlen(other) <= MAX_SHOWN
                       ? yprof_format("%s [or %s]", name, other)
                       : yprof_format("%s [or %zu other%s]", name, others, others > 1 ? "s" : "");
    text_buffer text = {0};
    text_append(&text, marked);
    free(marked);
    return text_intern(&text, texts);
}
