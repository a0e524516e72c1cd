/* Loads and checks the strings, locations, symbols and stacks. */
#include "trace/read/reader_state.h"
#include "trace/wrappers.h"

/* They are the first strings of the names, so their ids stay as they were stored. */
static bool load_strings(trace *self, yprof_error *error)
{
    string_loader loader = {.stream = STREAM_STRINGS};
    const bool ok = strings_load(self, &loader, UINT64_MAX, error) &&
                    (loader.ids.count == self->names->strings.entries.count ||
                     damaged(self, error, "a string is stored twice"));
    self->stored_strings = loader.ids.count;
    strings_release(&loader);
    return ok;
}

static bool take_location(void *context, const void *cells)
{
    trace *self = context;
    const location_row *row = cells;
    const yprof_cell build_id = row->build_id == YPROF_NIL ? 0 : row->build_id;
    YPROF_PUSH(&self->names->locations, {(uint64_t)row->address, (uint32_t)row->module});
    names_set_origin(self->names, (uint32_t)self->names->locations.count - 1, (uint32_t)build_id,
                     (uint32_t)row->flags);
    self->has_build_ids |= build_id != 0;
    return below(row->module, self->stored_strings) && below(build_id, self->stored_strings);
}

static bool take_symbol(void *context, const void *cells)
{
    yprof_names *names = context;
    const symbol_row *row = cells;
    if (!below(row->location, names->locations.count))
        return false;
    location *entry = &names->locations.items[row->location];
    if (row->depth == 0) {
        entry->first_symbol = (uint32_t)names->symbols.count;
        entry->symbol_count = 0;
    }
    YPROF_PUSH(&names->symbols,
               {(uint32_t)row->function, (uint32_t)row->file, (uint32_t)row->line});
    return entry->first_symbol + ++entry->symbol_count == names->symbols.count &&
           below(row->function, names->strings.entries.count) &&
           below(row->file, names->strings.entries.count);
}

static bool take_node(void *context, const void *cells)
{
    yprof_names *names = context;
    const node_row *row = cells;
    const size_t id = names->nodes.count;
    YPROF_PUSH(&names->nodes, {(uint32_t)(id - (size_t)row->back), (uint32_t)row->location});
    return row->back > 0 && below(row->back, id + 1) &&
           below(row->location, names->locations.count);
}

static bool take_wrapper(void *context, const void *cells)
{
    names_add_rule(context, names_text(context, ((const text_row *)cells)->text));
    return true;
}

bool load_names(trace *self, yprof_error *error)
{
    yprof_names *names = self->names;
    return load_strings(self, error) &&
           read_rows(self, STREAM_WRAPPERS, WIDTH(text_row), take_wrapper, names, error) &&
           read_rows(self, STREAM_LOCATIONS, WIDTH(location_row), take_location, self, error) &&
           read_rows(self, STREAM_SYMBOLS, WIDTH(symbol_row), take_symbol, names, error) &&
           read_rows(self, STREAM_NODES, WIDTH(node_row), take_node, names, error);
}
