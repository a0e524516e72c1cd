#include "trace/names.h"

#include <inttypes.h>

#include "trace/wrappers.h"

yprof_names *names_new(void)
{
    yprof_names *names = YPROF_NEW(yprof_names, 1);
    names_intern(names, "");
    YPROF_RESIZE(&names->nodes, 1);
    return names;
}

void names_free(yprof_names *names)
{
    if (!names)
        return;
    yprof_interner_release(&names->strings);
    YPROF_RELEASE(&names->nodes);
    YPROF_RELEASE(&names->locations);
    YPROF_RELEASE(&names->symbols);
    YPROF_RELEASE(&names->described);
    child_index_release(&names->children);
    yprof_interner_release(&names->known_frames);
    YPROF_RELEASE(&names->frame_locations);
    names_clear_rules(names);
    YPROF_RELEASE(&names->verdicts);
    free(names);
}

uint32_t names_string(yprof_names *names, const char *text, size_t length)
{
    return yprof_intern(&names->strings, text, text ? strnlen(text, length) : 0);
}

uint32_t names_intern(yprof_names *names, const char *text)
{
    return yprof_intern(&names->strings, text, text ? strlen(text) : 0);
}

uint32_t names_find(const yprof_names *names, const char *text)
{
    return yprof_intern_find(&names->strings, text, strlen(text));
}

const char *names_text(yprof_names *names, yprof_cell string)
{
    const bool known = (uint64_t)string < names->strings.entries.count;
    return known ? names->strings.entries.items[string].bytes : "";
}

uint32_t names_add_location(yprof_names *names, const char *module, uint64_t address)
{
    YPROF_PUSH(&names->locations, {.address = address, .module = names_intern(names, module)});
    return (uint32_t)(names->locations.count - 1);
}

void names_set_origin(yprof_names *names, uint32_t id, uint32_t build_id, uint32_t flags)
{
    names->locations.items[id].build_id = build_id;
    names->locations.items[id].flags = flags;
    names->has_generated |= (flags & LOCATION_GENERATED) != 0;
}

const char *names_build_id(yprof_names *names, uint32_t id)
{
    return names_text(names, id < names->locations.count ? names->locations.items[id].build_id : 0);
}

void names_describe(yprof_names *names, uint32_t id, const yprof_frame *frames, size_t count)
{
    if (count == 0)
        return;
    names->locations.items[id].first_symbol = (uint32_t)names->symbols.count;
    names->locations.items[id].symbol_count = (uint32_t)count;
    for (const yprof_frame *frame = frames; frame < frames + count; frame++)
        YPROF_PUSH(&names->symbols, {names_intern(names, frame->function),
                                     names_intern(names, frame->file), frame->line});
    YPROF_PUSH(&names->described, id);
    if (id < names->code_kinds.count)
        names->code_kinds.items[id] = 0;
}

uint32_t names_frame_location(yprof_names *names, const yprof_frame *frame)
{
    const uint64_t key[] = {names_intern(names, frame->function), names_intern(names, frame->file),
                            names_intern(names, frame->module), frame->address, frame->line};
    const uint32_t known = yprof_intern(&names->known_frames, key, sizeof key);
    if (known == names->frame_locations.count) {
        YPROF_PUSH(&names->frame_locations,
                   names_add_location(names, frame->module, frame->address));
        names_describe(names, YPROF_LAST(&names->frame_locations), frame, 1);
    }
    return names->frame_locations.items[known];
}

char *address_name(const char *module, uint64_t address)
{
    const char *name = basename(module);
    return yprof_format("%s%s0x%" PRIx64, name, *name ? "+" : "", address);
}

bool is_address_name(const char *function, const char *module)
{
    const char *name = basename(module);
    return strncmp(function, name, strlen(name)) == 0 &&
           strncmp(function + strlen(name), "+0x", strlen("+0x")) == 0;
}

static uint32_t name_by_address(yprof_names *names, const location *entry)
{
    char *text = address_name(names_text(names, entry->module), entry->address);
    const uint32_t name = names_intern(names, text);
    free(text);
    return name;
}

const symbol *names_symbols(yprof_names *names, uint32_t id, size_t *count)
{
    location *entry = &names->locations.items[id];
    if (entry->symbol_count == 0) {
        entry->first_symbol = (uint32_t)names->symbols.count;
        entry->symbol_count = 1;
        YPROF_PUSH(&names->symbols, {0});
    }
    symbol *symbols = &names->symbols.items[entry->first_symbol];
    *count = entry->symbol_count;
    for (size_t i = 0; i < *count; i++)
        if (!symbols[i].function)
            symbols[i].function = name_by_address(names, entry);
    return symbols;
}

yprof_node names_node(yprof_names *names, yprof_cell stack)
{
    return names->nodes.items[(uint64_t)stack < names->nodes.count ? stack : 0];
}

size_t names_frames(yprof_names *names, uint32_t id, yprof_frame *frames, size_t max)
{
    if (id >= names->locations.count)
        return 0;
    names_load_uses(names);
    size_t count = 0;
    const symbol *symbols = names_symbols(names, id, &count);
    const location *entry = &names->locations.items[id];
    for (size_t i = 0; i < count && i < max; i++)
        frames[i] =
            (yprof_frame){.function = names_text(names, symbols[i].function),
                          .file = names_text(names, symbols[i].file),
                          .module = names_text(names, entry->module),
                          .address = entry->address,
                          .line = symbols[i].line,
                          .inlined = i + 1 < count,
                          .wrapper = names_frame_role(names, id, (uint32_t)i) != FRAME_SITE};
    return YPROF_MIN(count, max);
}

uint32_t names_add_child(yprof_names *names, uint32_t parent, uint32_t location_id)
{
    /* A tree that was read from a store is indexed only if it has to grow. */
    if (names->children.by_parent.count < names->nodes.count) {
        child_index_update(&names->children, names->nodes.items, names->nodes.count);
        return names_child(names, parent, location_id);
    }
    YPROF_PUSH(&names->nodes, {parent, location_id});
    child_index_update(&names->children, names->nodes.items, names->nodes.count);
    return (uint32_t)(names->nodes.count - 1);
}
