/* Appends new strings, locations, symbols and stacks to their streams. */
#include "trace/write/recorder_state.h"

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
        const location *entry = &names->locations.items[id];
        for (uint32_t depth = 0; depth < entry->symbol_count; depth++) {
            const symbol frame = names->symbols.items[entry->first_symbol + depth];
            STREAM_ADD(self->streams.items[STREAM_SYMBOLS], symbol_row, id, depth, frame.function,
                       frame.file, frame.line);
        }
    }

    stream *nodes = self->streams.items[STREAM_NODES];
    for (size_t id = nodes->rows + 1; id < names->nodes.count; id++)
        STREAM_ADD(nodes, node_row, (yprof_cell)(id - names->nodes.items[id].parent),
                   names->nodes.items[id].location);
}
