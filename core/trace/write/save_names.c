/* Appends new locations, stacks, symbols and wrappers to their streams. */
#include "trace/write/recorder_state.h"

void recorder_save_stacks(recorder *self)
{
    const yprof_names *names = self->names;
    stream *locations = self->streams.items[STREAM_LOCATIONS];
    for (size_t id = locations->rows; id < names->locations.count; id++) {
        const location entry = names->locations.items[id];
        const location_row row = {recorder_text(self, entry.module), (yprof_cell)entry.address,
                                  recorder_text(self, entry.build_id), entry.flags};
        if (!recorder_add_row(self, locations, &row))
            return;
    }
    stream *nodes = self->streams.items[STREAM_NODES];
    for (size_t id = nodes->rows + 1; id < names->nodes.count; id++) {
        if (!recorder_reserve(self, ROW_COST(node_row)))
            return;
        STREAM_ADD(nodes, node_row, (yprof_cell)(id - names->nodes.items[id].parent),
                   names->nodes.items[id].location);
    }
}

/* Saves all frames of the location, or none. */
static void save_description(recorder *self, uint32_t id)
{
    const location entry = self->names->locations.items[id];
    const symbol *frames = &self->names->symbols.items[entry.first_symbol];
    for (uint32_t depth = 0; depth < entry.symbol_count; depth++)
        if (recorder_text(self, frames[depth].function) == YPROF_NIL ||
            recorder_text(self, frames[depth].file) == YPROF_NIL)
            return;
    if (!recorder_reserve(self, entry.symbol_count * ROW_COST(symbol_row)))
        return;
    for (uint32_t depth = 0; depth < entry.symbol_count; depth++)
        STREAM_ADD(self->streams.items[STREAM_SYMBOLS], symbol_row, id, depth,
                   recorder_text(self, frames[depth].function),
                   recorder_text(self, frames[depth].file), frames[depth].line);
}

static void save_wrappers(recorder *self)
{
    stream *wrappers = self->streams.items[STREAM_WRAPPERS];
    for (size_t i = wrappers->rows; i < self->names->rules.all.count; i++) {
        const uint32_t pattern = names_intern(self->names, self->names->rules.all.items[i]);
        const text_row row = {recorder_text(self, pattern)};
        if (row.text == YPROF_NIL || !recorder_add_row(self, wrappers, &row))
            return;
    }
}

void recorder_save_names(recorder *self)
{
    const yprof_names *names = self->names;
    recorder_save_stacks(self);
    space_begin_names(self);
    save_wrappers(self);
    for (; self->saved_descriptions < names->described.count; self->saved_descriptions++) {
        const uint32_t id = names->described.items[self->saved_descriptions];
        if (id < self->streams.items[STREAM_LOCATIONS]->rows)
            save_description(self, id);
    }
    space_end_names(self);
}
