/* Does the work of heap_apply on three threads of its own, while the caller prepares more events:
 * one looks their keys up, one pairs them, and one numbers them and keeps the totals. From a
 * submission until heap_pipeline_wait has returned, the recorder belongs to those threads; only its
 * names may be used meanwhile, under recorder_lock_names. The recorder must have no sink for heaps.
 */
#ifndef CORE_HEAP_PIPELINE_H
#define CORE_HEAP_PIPELINE_H

#include "trace/write/recorder.h"

typedef struct heap_pipeline heap_pipeline;

/* NULL if the system refuses the threads. */
heap_pipeline *heap_pipeline_start(void);
/* Call heap_pipeline_wait first. It takes NULL. */
void heap_pipeline_stop(heap_pipeline *self);

/* Space for the next batch. A further call may move it, and keeps what it holds. */
yprof_heap_event *heap_pipeline_batch(heap_pipeline *self, size_t events);
/* Waits while the queue is full. */
void heap_pipeline_submit(heap_pipeline *self, yprof_heap *heap, size_t count);
void heap_pipeline_wait(heap_pipeline *self);

#endif
