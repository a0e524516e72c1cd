/* Loads and checks the strings, locations, symbols and stacks. */
#include "trace/read/reader_state.h"

#include <endian.h>

typedef YPROF_ARRAY(char) text_array;

static bool take_word(void *context, const void *row)
{
    const uint64_t word = htole64(*(const uint64_t *)row);
    YPROF_EXTEND((text_array *)context, &word, sizeof word);
    return true;
}

static bool load_strings(trace *self, yprof_error *error)
{
    text_array text = {0};
    bool ok = read_rows(self, STREAM_STRINGS, 1, take_word, &text, error);
    for (size_t at = 0; ok && at < text.count;) {
        const size_t length = strnlen(text.items + at, text.count - at);
        const size_t id = self->names->strings.entries.count;
        if (length > 0 && names_string(self->names, text.items + at, length) != id)
            ok = damaged(error, "a string is stored twice");
        at += length + 1;
    }
    YPROF_RELEASE(&text);
    return ok;
}

static bool take_location(void *context, const void *cells)
{
    yprof_names *names = context;
    const location_row *row = cells;
    YPROF_PUSH(&names->locations,
               {.address = (uint64_t)row->address, .module = (uint32_t)row->module});
    return below(row->module, names->strings.entries.count);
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
    names_add_wrapper(context, names_text(context, ((const text_row *)cells)->text));
    return true;
}

bool load_names(trace *self, yprof_error *error)
{
    yprof_names *names = self->names;
    return load_strings(self, error) &&
           read_rows(self, STREAM_WRAPPERS, WIDTH(text_row), take_wrapper, names, error) &&
           read_rows(self, STREAM_LOCATIONS, WIDTH(location_row), take_location, names, error) &&
           read_rows(self, STREAM_SYMBOLS, WIDTH(symbol_row), take_symbol, names, error) &&
           read_rows(self, STREAM_NODES, WIDTH(node_row), take_node, names, error);
}
