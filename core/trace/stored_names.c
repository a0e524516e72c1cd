/* Names into a store and back. */
#include "trace/reading.h"
#include "trace/recording.h"

#include <endian.h>

static void save_strings(recorder *self)
{
    const yprof_interner *strings = &self->names->strings;
    YPROF_ARRAY(char) text = {0};
    for (; self->saved_strings < strings->entries.count; self->saved_strings++) {
        const yprof_interned *string = &strings->entries.items[self->saved_strings];
        YPROF_EXTEND(&text, string->bytes, string->size + 1);
    }
    for (size_t at = 0; at < text.count; at += sizeof(yprof_cell)) {
        uint64_t word = 0;
        memcpy(&word, text.items + at, YPROF_MIN(sizeof word, text.count - at));
        STREAM_ADD(self->streams.items[STREAM_STRINGS], yprof_cell, (yprof_cell)le64toh(word));
    }
    YPROF_RELEASE(&text);
}

void recorder_save_names(recorder *self)
{
    const yprof_names *names = self->names;
    stream *wrappers = self->streams.items[STREAM_WRAPPERS];
    for (size_t i = wrappers->rows; i < names->wrapper_patterns.count; i++)
        STREAM_ADD(wrappers, text_row, names_intern(self->names, names->wrapper_patterns.items[i]));
    save_strings(self);

    stream *locations = self->streams.items[STREAM_LOCATIONS];
    for (size_t id = locations->rows; id < names->locations.count; id++)
        STREAM_ADD(locations, location_row, names->locations.items[id].module,
                   (yprof_cell)names->locations.items[id].address);

    for (; self->saved_descriptions < names->described.count; self->saved_descriptions++) {
        const uint32_t id = names->described.items[self->saved_descriptions];
        const location *place = &names->locations.items[id];
        for (uint32_t depth = 0; depth < place->symbol_count; depth++) {
            const symbol frame = names->symbols.items[place->first_symbol + depth];
            STREAM_ADD(self->streams.items[STREAM_SYMBOLS], symbol_row, id, depth, frame.function,
                       frame.file, frame.line);
        }
    }

    stream *nodes = self->streams.items[STREAM_NODES];
    for (size_t id = nodes->rows + 1; id < names->nodes.count; id++)
        STREAM_ADD(nodes, node_row, (yprof_cell)(id - names->nodes.items[id].parent),
                   names->nodes.items[id].location);
}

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
    location *place = &names->locations.items[row->location];
    if (row->depth == 0) {
        place->first_symbol = (uint32_t)names->symbols.count;
        place->symbol_count = 0;
    }
    YPROF_PUSH(&names->symbols,
               {(uint32_t)row->function, (uint32_t)row->file, (uint32_t)row->line});
    return place->first_symbol + ++place->symbol_count == names->symbols.count &&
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
