#include "symbols/symbolize.h"

#include <yprof/support/map.h>

#include "symbols/binary.h"

typedef YPROF_ARRAY(uint32_t) location_list;

typedef enum detail { UNDESCRIBED, FUNCTION_START, NAME, NAME_AND_LINE } detail;

static detail detail_of(const char *module, const char *function, const char *file)
{
    if (!*function)
        return UNDESCRIBED;
    return is_address_name(function, module) ? FUNCTION_START : *file ? NAME_AND_LINE : NAME;
}

static detail stored_detail(yprof_names *names, uint32_t id)
{
    const location *entry = &names->locations.items[id];
    if (!entry->symbol_count)
        return UNDESCRIBED;
    const symbol *outermost = &names->symbols.items[entry->first_symbol + entry->symbol_count - 1];
    return detail_of(names_text(names, entry->module), names_text(names, outermost->function),
                     names_text(names, outermost->file));
}

static detail least_detail(yprof_names *names, const location_list *locations)
{
    detail least = NAME_AND_LINE;
    YPROF_EACH (id, locations)
        least = YPROF_MIN(least, stored_detail(names, *id));
    return least;
}

/* Returns the path that the module's debug link counts from, to be freed. */
static char *open_module(elf_file *file, const char *path, const module_identity *identity,
                         const debug_places *places)
{
    const build_files given =
        debug_folders_find(&places->folders, identity->build_id, identity->build_id_size);
    char *found = yprof_format("%s%s", places->root ?: "", path);
    *file = elf_file_open(found, identity);
    if (!file->elf && places->root) {
        free(found);
        found = yprof_copy(path);
        *file = elf_file_open(found, identity);
    }
    if (!file->elf && given.code)
        *file = elf_file_open(given.code, identity);
    return found;
}

/* For each location, the one that leads to it in every stack, plus one; else 0 or SEVERAL. */
#define SEVERAL UINT32_MAX
static uint32_t *find_callers(const yprof_names *names)
{
    uint32_t *callers = YPROF_NEW(uint32_t, names->locations.count + 1);
    for (size_t id = 1; id < names->nodes.count; id++) {
        const yprof_node node = names->nodes.items[id];
        const uint32_t caller =
            node.parent ? names->nodes.items[node.parent].location + 1 : SEVERAL;
        uint32_t *known = &callers[node.location];
        *known = *known && *known != caller ? SEVERAL : caller;
    }
    return callers;
}

static code_place place_of(const yprof_names *names, const uint32_t *callers, uint32_t id)
{
    const location *entry = &names->locations.items[id];
    const location *caller =
        callers[id] && callers[id] != SEVERAL ? &names->locations.items[callers[id] - 1] : NULL;
    const bool calls = caller && caller->module == entry->module &&
                       caller->build_id == entry->build_id &&
                       !(caller->flags & (LOCATION_WHOLE_FUNCTION | LOCATION_TAIL_CALL));
    return (code_place){entry->address, calls ? caller->address : 0, entry->flags};
}

static size_t describe_all(yprof_names *names, binary *code, const location_list *locations,
                           const uint32_t *callers)
{
    yprof_interner texts = {0};
    frame_list frames = {0};
    size_t improved = 0;
    YPROF_EACH (id, locations) {
        const location entry = names->locations.items[*id];
        const detail before = stored_detail(names, *id);
        frames.count = 0;
        if (before < NAME_AND_LINE)
            binary_describe(code, place_of(names, callers, *id), &texts, &frames);
        const detail now = frames.count
                               ? detail_of(names_text(names, entry.module),
                                           YPROF_LAST(&frames).function, YPROF_LAST(&frames).file)
                               : UNDESCRIBED;
        if (now > before)
            names_describe(names, *id, frames.items, frames.count);
        improved += now > before && now >= NAME;
    }
    YPROF_RELEASE(&frames);
    yprof_interner_release(&texts);
    return improved;
}

/* As in a recording, a system library gets no lines unless they are asked for. */
static size_t name_module(yprof_names *names, const location_list *locations,
                          const uint32_t *callers, debug_places *places, bool system_debug_info)
{
    const location first = names->locations.items[locations->items[0]];
    const char *path = names_text(names, first.module);
    module_identity identity = {.is_program = first.flags & LOCATION_IN_PROGRAM};
    if (!build_id_parse(names_text(names, first.build_id), &identity))
        return 0;
    const bool wants_lines =
        wants_debug_info(&identity, path, system_debug_info) ||
        debug_folders_find(&places->folders, identity.build_id, identity.build_id_size).debug;
    if (least_detail(names, locations) >= (wants_lines ? NAME_AND_LINE : NAME))
        return 0;
    elf_file file;
    char *found = open_module(&file, path, &identity, places);
    binary *code = binary_new(&identity, found, wants_lines, places);
    binary_load(code, &file);
    const size_t improved = describe_all(names, code, locations, callers);
    binary_free(code);
    free(found);
    return improved;
}

module_outcomes symbolize(yprof_names *names, debug_places *places, bool system_debug_info)
{
    elf_version(EV_CURRENT);
    module_outcomes modules = {0};
    YPROF_ARRAY(location_list) lists = {0};
    yprof_map known = {0};
    for (uint32_t id = 0; id < names->locations.count; id++) {
        const location *entry = &names->locations.items[id];
        if (!entry->module)
            continue;
        uint64_t *index = yprof_map_slot(&known, (uint64_t)entry->module << 32 | entry->build_id);
        if (!*index || !lists.items) {
            YPROF_PUSH(&modules, {entry->module, entry->build_id});
            YPROF_PUSH(&lists, {0});
            *index = lists.count;
        }
        YPROF_PUSH(&lists.items[*index - 1], id);
    }
    uint32_t *callers = find_callers(names);
    for (size_t i = 0; i < lists.count; i++) {
        modules.items[i].improved =
            name_module(names, &lists.items[i], callers, places, system_debug_info);
        YPROF_EACH (id, &lists.items[i])
            modules.items[i].unnamed += stored_detail(names, *id) < NAME;
        YPROF_RELEASE(&lists.items[i]);
    }
    free(callers);
    YPROF_RELEASE(&lists);
    yprof_map_release(&known);
    return modules;
}
