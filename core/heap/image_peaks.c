#include "heap/heap_state.h"

void heap_store_image_peaks(recorder *owner)
{
    static const yprof_column columns[] = {
        {"heap", YPROF_STRING}, {"bytes", YPROF_INT, YPROF_UNIT_BYTES}, {"thread", YPROF_THREAD}};
    static const yprof_table_info info = {sizeof info, "process_peaks", columns,
                                          YPROF_COUNT(columns), YPROF_TABLE_LIST};
    if (owner->images.count < 2 || !owner->heaps.count)
        return;
    yprof_error error;
    yprof_table *table = recorder_declare(owner, &info, &error);
    for (size_t i = 0; table && i < owner->heaps.count; i++) {
        const yprof_heap *heap = owner->heaps.items[i];
        YPROF_EACH (image, &heap->images)
            if (*image && (*image)->level.highest)
                table_append(table,
                             (yprof_cell[]){heap->writer.state.name, (*image)->level.highest,
                                            (*image)->thread},
                             1);
    }
}
