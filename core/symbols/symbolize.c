#include "symbols/symbolize.h"

#include <uv.h>
#include <yprof/support/map.h>

#include "base/parallel.h"
#include "symbols/binary.h"

/* Each slice of a module unpacks its compressed DWARF again. */
enum { MAX_SLICES = 4, LOCATIONS_PER_SLICE = 256 };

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

/* Some locations of one module, and the frames that add to what they have. Each slice reads the
 * module's files by itself, since libdw's handles cannot be shared between threads. */
typedef struct slice {
    module_outcome *outcome;
    module_identity identity;
    bool wants_lines;
    const uint32_t *locations;
    size_t count;
    yprof_interner texts;
    frame_list frames;
    uint32_t *frame_counts; /* for each location */
} slice;

typedef struct naming {
    yprof_names *names; /* unchanged while the slices are described */
    debug_places *places;
    bool system_debug_info;
    uint32_t *callers;
    YPROF_ARRAY(slice) slices;
} naming;

static void describe_slice(void *context, size_t index)
{
    const naming *self = context;
    slice *part = &self->slices.items[index];
    const char *path = names_text(self->names, part->outcome->path);
    elf_file file;
    char *found = open_module(&file, path, &part->identity, self->places);
    binary *code = binary_new(&part->identity, found, part->wants_lines, self->places);
    binary_load(code, &file);
    frame_list frames = {0};
    part->frame_counts = YPROF_NEW(uint32_t, part->count);
    for (size_t i = 0; i < part->count; i++) {
        const uint32_t id = part->locations[i];
        const detail before = stored_detail(self->names, id);
        frames.count = 0;
        if (before < NAME_AND_LINE)
            binary_describe(code, place_of(self->names, self->callers, id), &part->texts, &frames);
        if (frames.count &&
            detail_of(path, YPROF_LAST(&frames).function, YPROF_LAST(&frames).file) > before) {
            YPROF_EXTEND(&part->frames, frames.items, frames.count);
            part->frame_counts[i] = (uint32_t)frames.count;
        }
    }
    YPROF_RELEASE(&frames);
    binary_free(code);
    free(found);
}

static void keep_slice(yprof_names *names, slice *part)
{
    for (size_t i = 0, first = 0; i < part->count; first += part->frame_counts[i++]) {
        if (!part->frame_counts[i])
            continue;
        names_describe(names, part->locations[i], &part->frames.items[first],
                       part->frame_counts[i]);
        part->outcome->improved += stored_detail(names, part->locations[i]) >= NAME;
    }
    free(part->frame_counts);
    YPROF_RELEASE(&part->frames);
    yprof_interner_release(&part->texts);
}

static int by_address(const void *left, const void *right, void *context)
{
    const location *all = context;
    const uint64_t a = all[*(const uint32_t *)left].address;
    const uint64_t b = all[*(const uint32_t *)right].address;
    return (a > b) - (a < b);
}

/* As in a recording, a system library gets no lines unless they are asked for. */
static void add_slices(naming *self, module_outcome *outcome, location_list *locations)
{
    yprof_names *names = self->names;
    slice part = {outcome};
    part.identity.is_program =
        names->locations.items[locations->items[0]].flags & LOCATION_IN_PROGRAM;
    if (!build_id_parse(names_text(names, outcome->build_id), &part.identity))
        return;
    part.wants_lines = wants_debug_info(&part.identity, names_text(names, outcome->path),
                                        self->system_debug_info) ||
                       debug_folders_find(&self->places->folders, part.identity.build_id,
                                          part.identity.build_id_size)
                           .debug;
    if (least_detail(names, locations) >= (part.wants_lines ? NAME_AND_LINE : NAME))
        return;
    /* Neighbours share their units of DWARF, so few units are read twice. */
    qsort_r(locations->items, locations->count, sizeof(uint32_t), by_address,
            names->locations.items);
    const size_t most = part.wants_lines ? YPROF_MIN(uv_available_parallelism(), MAX_SLICES) : 1;
    const size_t count = YPROF_MIN(1 + locations->count / LOCATIONS_PER_SLICE, most);
    for (size_t i = 0; i < count; i++) {
        const size_t first = locations->count * i / count;
        part.locations = locations->items + first;
        part.count = locations->count * (i + 1) / count - first;
        YPROF_PUSH(&self->slices, part);
    }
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
    naming work = {names, places, system_debug_info, find_callers(names)};
    for (size_t i = 0; i < lists.count; i++)
        add_slices(&work, &modules.items[i], &lists.items[i]);
    parallel_for(work.slices.count, describe_slice, &work);
    YPROF_EACH (part, &work.slices)
        keep_slice(names, part);
    for (size_t i = 0; i < lists.count; i++) {
        YPROF_EACH (id, &lists.items[i])
            modules.items[i].unnamed += stored_detail(names, *id) < NAME;
        YPROF_RELEASE(&lists.items[i]);
    }
    YPROF_RELEASE(&work.slices);
    free(work.callers);
    YPROF_RELEASE(&lists);
    yprof_map_release(&known);
    return modules;
}
