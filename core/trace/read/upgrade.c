#include "trace/read/upgrade.h"

#include "trace/read/reader_state.h"

size_t fixed_streams_in(uint32_t version)
{
    return version == 1 ? STREAM_ROLES : FIXED_STREAMS;
}

bool tables_have_strings(uint32_t version)
{
    return version > 1;
}

size_t heap_parts_in(uint32_t version)
{
    return version == 1 ? PART_FREE_LOG : version == 2 ? PART_REACH : HEAP_PARTS;
}

enum { FORMAT_1_HEAP_WIDTH = COLUMN(heap_row, has_totals) + 1 };

static bool take_heap(void *context, const void *cells)
{
    heap_rows *heaps = context;
    heap_row row = {0};
    memcpy(&row, cells, FORMAT_1_HEAP_WIDTH * sizeof(yprof_cell));
    YPROF_EACH (known, heaps) {
        if (known->stream == row.stream) {
            *known = row;
            return true;
        }
    }
    YPROF_PUSH(heaps, row);
    return heaps->count <= MAX_HEAPS;
}

bool read_format_1_heaps(const trace *self, heap_rows *heaps, yprof_error *error)
{
    return read_rows(self, STREAM_HEAPS, FORMAT_1_HEAP_WIDTH, take_heap, heaps, error);
}

/* Format 1 has no roles: its readers knew the built-in sources by name. Most of those roles follow
 * from the manual's table names, and these are the rest. */
static void upgrade_format_1(trace *self)
{
    YPROF_EACH (heap, &self->heaps)
        if (strcmp(heap->info.name, "malloc") == 0)
            heap->info.flags |= YPROF_HEAP_DEFAULT;
    YPROF_EACH (each, &self->tables) {
        stored_table *table = *each;
        if (strcmp(table->name, "timelines") == 0 || strcmp(table->name, "checkpoints") == 0)
            table->declared.role = YPROF_TABLE_LIST;
        table->only_replaced_origin = "layer";
    }
}

void upgrade_trace(trace *self, uint32_t version)
{
    if (version < 2)
        upgrade_format_1(self);
}
