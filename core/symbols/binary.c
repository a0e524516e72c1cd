#include "symbols/binary.h"

#include "symbols/folded.h"
#include "symbols/unwind_table.h"

struct binary {
    const module_identity *identity;
    const char *path;
    bool with_dwarf;
    debug_places *places;
    bool prepared, linker_folds;
    elf_file own, separate, common, mini;
    unwind_table functions;
    symbol_table symbols;
    range_index thunks;
    debug_info *debug;
};

binary *binary_new(const module_identity *identity, const char *path, bool with_dwarf,
                   debug_places *places)
{
    binary *self = YPROF_NEW(binary, 1);
    *self = (binary){identity, path, with_dwarf, places};
    return self;
}

void binary_unload(binary *self)
{
    debug_info_free(self->debug);
    symbol_table_release(&self->symbols);
    ranges_release(&self->thunks);
    elf_file_close(&self->own);
    elf_file_close(&self->separate);
    elf_file_close(&self->common);
    elf_file_close(&self->mini);
    *self = (binary){self->identity, self->path, self->with_dwarf, self->places};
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

static debug_info *read_dwarf(binary *self, Dwarf *dwarf)
{
    elf_file_close(&self->common);
    self->common = debug_file_add_common(dwarf, self->places);
    return debug_info_new(dwarf);
}

static void prepare(binary *self)
{
    self->prepared = true;
    self->debug = read_dwarf(self, self->own.dwarf);
    if (!self->debug) {
        self->separate = debug_file_find(self->own.elf, self->path, self->identity,
                                         self->with_dwarf, self->places);
        self->debug = read_dwarf(self, self->separate.dwarf);
    }
    self->linker_folds = linker_can_fold(self->own.elf) || linker_can_fold(self->separate.elf);
    self->functions = unwind_table_of(self->own.elf);
    /* A full table has the exported functions too. */
    if (symbol_table_add_elf(&self->symbols, self->separate.elf, SHT_SYMTAB) ||
        symbol_table_add_elf(&self->symbols, self->own.elf, SHT_SYMTAB)) {
        if (self->debug)
            self->thunks = find_thunks(&self->symbols, self->own.elf);
        return;
    }
    symbol_table_add_elf(&self->symbols, self->own.elf, SHT_DYNSYM);
    self->mini = elf_file_mini_debug_info(&self->own);
    symbol_table_add_elf(&self->symbols, self->mini.elf, SHT_SYMTAB);
}

void append_function_name(text_buffer *text, const char *path, const char *symbol_name,
                          uint64_t start)
{
    if (symbol_name) {
        demangle(symbol_name, text);
    } else if (start) {
        char *made = address_name(path, start);
        text_append(text, made);
        free(made);
    }
}

/* Empty if nothing is known. */
static text_buffer function_at(binary *self, uint64_t address, bool named_by_dwarf)
{
    text_buffer text = {0};
    const char *name = symbol_table_find(&self->symbols, address);
    const uint64_t start =
        name || named_by_dwarf ? 0 : unwind_table_function(&self->functions, address);
    append_function_name(&text, self->path, name, start);
    return text;
}

static void look_up(binary *self, uint64_t address, yprof_interner *texts, frame_list *frames)
{
    if (!self->prepared)
        prepare(self);
    if (self->debug)
        debug_info_describe(self->debug, address, texts, frames);
    /* The symbol names the real function, so that it reads the same with and without DWARF. */
    text_buffer text = function_at(self, address, frames->count && *YPROF_LAST(frames).function);
    if (!text.count)
        return;
    if (!frames->count)
        YPROF_PUSH(frames, {.file = ""});
    YPROF_LAST(frames).function = text_intern(&text, texts);
}

static void keep_outermost(frame_list *frames)
{
    frames->items[0] = YPROF_LAST(frames);
    frames->count = 1;
}

static name_list functions_sharing(binary *self, uint64_t address, yprof_interner *texts)
{
    return folded_functions(&self->symbols, &self->thunks, self->debug, self->linker_folds, address,
                            texts);
}

static bool is_among(const name_list *names, const char *name)
{
    YPROF_EACH (each, names)
        if (strcmp(*each, name) == 0)
            return true;
    return false;
}

/* A compiler that folds redirects the calls too, and a folded caller has the calls of several. */
static yprof_frame called_function(binary *self, uint64_t caller, yprof_interner *texts)
{
    if (!caller || !self->debug || !self->linker_folds)
        return (yprof_frame){0};
    name_list callers = functions_sharing(self, caller, texts);
    const bool is_folded = callers.count > 1;
    YPROF_RELEASE(&callers);
    return is_folded ? (yprof_frame){0} : debug_info_callee(self->debug, caller, texts);
}

/* The lines and inlined frames of folded code may be those of any of its functions. */
static void name_folded(binary *self, code_place place, yprof_interner *texts, frame_list *frames)
{
    name_list all = functions_sharing(self, place.address, texts);
    if (all.count > 1) {
        keep_outermost(frames);
        const yprof_frame called = called_function(self, place.caller, texts);
        if (called.function && is_among(&all, called.function))
            frames->items[0] = called;
        else
            frames->items[0].function = folded_name(&all, texts);
    }
    YPROF_RELEASE(&all);
}

static void name_tail_call(yprof_frame *frame, yprof_interner *texts)
{
    text_buffer text = {0};
    text_append(&text, frame->function);
    text_append(&text, *frame->function ? " [tail call]" : "");
    frame->function = text_intern(&text, texts);
}

static bool is_stale(const binary *self)
{
    return elf_file_rewritten(&self->own) || elf_file_rewritten(&self->separate);
}

void binary_describe(binary *self, code_place place, yprof_interner *texts, frame_list *frames)
{
    if (is_stale(self)) {
        elf_file again = elf_file_open(self->path, self->identity);
        binary_load(self, &again);
    }
    look_up(self, place.address, texts, frames);
    if (frames->count)
        name_folded(self, place, texts, frames);
    if (frames->count && place.flags & LOCATION_WHOLE_FUNCTION)
        keep_outermost(frames);
    if (frames->count && place.flags & LOCATION_TAIL_CALL) {
        frames->count = 1;
        name_tail_call(frames->items, texts);
    }
    if (is_stale(self))
        frames->count = 0;
}
