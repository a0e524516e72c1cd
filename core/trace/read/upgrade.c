#include "trace/read/upgrade.h"

size_t fixed_streams_in(uint32_t version)
{
    return version == 1 ? STREAM_ROLES : FIXED_STREAMS;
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
