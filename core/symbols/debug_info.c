#include "symbols/debug_info.h"

#include "symbols/scopes.h"

#include <dwarf.h>

/* dwarf_addrdie needs .debug_aranges, which clang and rustc may leave out, and dwarf_getscopes
 * walks a whole unit for every address. So both levels have their own index. */
struct debug_info {
    range_index by_address;
    YPROF_ARRAY(Dwarf_Die) units;
    scopes scopes;
    Dwarf *dwarf;
    yprof_interner defined; /* read on first use, when it also gets "" */
};

typedef YPROF_ARRAY(Dwarf_Die) die_list;

debug_info *debug_info_new(Dwarf *dwarf)
{
    debug_info *self = YPROF_NEW(debug_info, 1);
    self->dwarf = dwarf;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        if (add_die_ranges(&self->by_address, &root, self->units.count))
            YPROF_PUSH(&self->units, root);
    if (self->units.count)
        return self;
    debug_info_free(self);
    return NULL;
}

void debug_info_free(debug_info *self)
{
    if (!self)
        return;
    ranges_release(&self->by_address);
    YPROF_RELEASE(&self->units);
    scopes_release(&self->scopes);
    yprof_interner_release(&self->defined);
    free(self);
}

/* With -gsplit-dwarf the module has only the lines, and the functions are in a .dwo file. */
static Dwarf_Die unit_with_functions(const Dwarf_Die *root)
{
    uint8_t type = 0;
    Dwarf_Die split = {0};
    dwarf_cu_info(root->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    return type == DW_UT_skeleton && split.addr ? split : *root;
}

/* Where GCC splits a function in two, it shows the second part as inlined into itself, by a call
 * on the line of the declaration. */
static bool is_split_off(Dwarf_Die *inlined, Dwarf_Die *outer)
{
    Dwarf_Attribute attribute;
    Dwarf_Word call_line = 0;
    int declared_line = 0;
    return scopes_same_function(inlined, outer) &&
           dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &call_line) == 0 &&
           dwarf_decl_line(inlined, &declared_line) == 0 && call_line == (Dwarf_Word)declared_line;
}

/* The function at an address, then those inlined into it. */
static die_list functions_at(debug_info *self, const Dwarf_Die *root, uint64_t address)
{
    die_list functions = {0};
    Dwarf_Die unit = unit_with_functions(root);
    Dwarf_Die scope;
    if (!scopes_function_at(&self->scopes, &unit, address, &scope))
        return functions;
    YPROF_PUSH(&functions, scope);
    while (scopes_enter(&self->scopes, &scope, address))
        if (dwarf_tag(&scope) != DW_TAG_lexical_block &&
            !is_split_off(&scope, &YPROF_LAST(&functions)))
            YPROF_PUSH(&functions, scope);
    return functions;
}

static const char *full_path(Dwarf_Die *root, const char *file, yprof_interner *texts)
{
    if (!file)
        return "";
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &attribute));
    text_buffer path = {0};
    if (file[0] != '/' && folder && folder[0] == '/') {
        text_append(&path, folder);
        text_append(&path, "/");
    }
    text_append(&path, strncmp(file, "./", 2) == 0 ? file + 2 : file);
    return text_intern(&path, texts);
}

static yprof_frame frame_of_address(Dwarf_Die *root, uint64_t address, yprof_interner *texts)
{
    Dwarf_Line *row = dwarf_getsrc_die(root, address);
    int line = 0;
    dwarf_lineno(row, &line);
    return (yprof_frame){.function = "",
                         .file = full_path(root, dwarf_linesrc(row, NULL, NULL), texts),
                         .line = (uint32_t)line};
}

static yprof_frame frame_of_call(Dwarf_Die *root, Dwarf_Die *inlined, yprof_interner *texts)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file = 0;
    Dwarf_Word line = 0;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) == 0)
        dwarf_getsrcfiles(root, &files, NULL);
    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line);
    return (yprof_frame){.file = full_path(root, dwarf_filesrc(files, file, NULL, NULL), texts),
                         .line = (uint32_t)line};
}

void debug_info_describe(debug_info *self, uint64_t address, yprof_interner *texts,
                         frame_list *frames)
{
    const code_range *range = ranges_find(&self->by_address, address);
    if (!range)
        return;
    Dwarf_Die *root = &self->units.items[range->value];
    YPROF_PUSH(frames, frame_of_address(root, address, texts));
    die_list functions = functions_at(self, root, address);
    for (size_t i = functions.count; i-- > 0;) {
        text_buffer name = {0};
        scopes_name(&self->scopes, &functions.items[i], &name);
        YPROF_LAST(frames).function = text_intern(&name, texts);
        if (i > 0)
            YPROF_PUSH(frames, frame_of_call(root, &functions.items[i], texts));
    }
    YPROF_RELEASE(&functions);
}

/* DWARF 5 and GNU's extension to DWARF 4 have different names for the same things. */
static bool find_callee(Dwarf_Die *scope, uint64_t return_address, Dwarf_Die *callee)
{
    Dwarf_Die call;
    for (int end = dwarf_child(scope, &call); !end; end = dwarf_siblingof(&call, &call)) {
        const bool is_gnu = dwarf_tag(&call) == DW_TAG_GNU_call_site;
        Dwarf_Attribute attribute;
        Dwarf_Addr address = 0;
        if ((is_gnu || dwarf_tag(&call) == DW_TAG_call_site) &&
            dwarf_formaddr(
                dwarf_attr(&call, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc, &attribute),
                &address) == 0 &&
            address == return_address)
            return dwarf_formref_die(
                dwarf_attr(&call, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin, &attribute),
                callee);
    }
    return false;
}

/* dwarf_decl_file takes file 0 for none, but in DWARF 5 it is the unit's own. */
static const char *declaring_file(Dwarf_Die *function, yprof_interner *texts)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index = 0;
    Dwarf_Die root;
    Dwarf_Files *files = NULL;
    if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&root, &files, NULL) != 0)
        return "";
    return full_path(&root, dwarf_filesrc(files, index, NULL, NULL), texts);
}

yprof_frame debug_info_callee(debug_info *self, uint64_t address, yprof_interner *texts)
{
    const code_range *range = ranges_find(&self->by_address, address);
    if (!range)
        return (yprof_frame){0};
    Dwarf_Die unit = unit_with_functions(&self->units.items[range->value]);
    Dwarf_Die scope;
    Dwarf_Die callee;
    bool found = scopes_function_at(&self->scopes, &unit, address, &scope);
    while (found && !find_callee(&scope, address + 1, &callee))
        found = scopes_enter(&self->scopes, &scope, address);
    if (!found)
        return (yprof_frame){0};
    text_buffer name = {0};
    scopes_name(&self->scopes, &callee, &name);
    int line = 0;
    dwarf_decl_line(&callee, &line);
    return (yprof_frame){.function = text_intern(&name, texts),
                         .file = declaring_file(&callee, texts),
                         .line = (uint32_t)line};
}

/* The entry of a function that the linker has dropped stays, with an address that means nothing. */
static void read_definitions(debug_info *self, Dwarf_Die unit)
{
    Dwarf_Die child;
    for (int end = dwarf_child(&unit, &child); !end; end = dwarf_siblingof(&child, &child)) {
        const bool has_code =
            dwarf_tag(&child) == DW_TAG_subprogram &&
            (dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges));
        const char *name = has_code ? dwarf_diename(&child) : NULL;
        if (name)
            yprof_intern(&self->defined, name, strlen(name));
    }
}

bool debug_info_defines(debug_info *self, const char *name)
{
    if (!self->defined.entries.count) {
        yprof_intern(&self->defined, "", 0);
        Dwarf_Die root;
        for (Dwarf_CU *unit = NULL;
             dwarf_get_units(self->dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
            if (root.addr)
                read_definitions(self, unit_with_functions(&root));
    }
    return yprof_intern_find(&self->defined, name, strlen(name)) != YPROF_NOT_INTERNED;
}

bool debug_info_is_thunk(debug_info *self, uint64_t address, uint64_t target)
{
    const code_range *range = ranges_find(&self->by_address, address);
    const code_range *of_target = ranges_find(&self->by_address, target);
    if (!range || !of_target || range->value != of_target->value)
        return false;
    Dwarf_Die unit = unit_with_functions(&self->units.items[range->value]);
    Dwarf_Die scope;
    return scopes_function_at(&self->scopes, &unit, target, &scope) &&
           !scopes_function_at(&self->scopes, &unit, address, &scope);
}
