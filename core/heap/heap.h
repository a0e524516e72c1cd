/* Records heaps: pairs frees with their blocks, and keeps the totals. The recorder's thread. */
#ifndef CORE_HEAP_HEAP_H
#define CORE_HEAP_HEAP_H

#include "trace/write/recorder.h"

/* As yprof_host.heap, heap_events and totals. The recorder owns its heaps. Ids in events that name
 * nothing are stored as 0. */
yprof_heap *heap_declare(recorder *owner, const yprof_heap_info *info);
void heap_apply(yprof_heap *heap, const yprof_heap_event *events, size_t count);
void heap_visit_totals(recorder *owner, yprof_totals_fn *visit, void *context);

/* Once, after the last event: the table `process_peaks`, which spares the overview a scan of every
 * block. A trace of one image needs none. */
void heap_store_image_peaks(recorder *owner);

#endif
