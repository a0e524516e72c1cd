/* Takes the heap events of plugins. While a source reads a long file, they go through a pipeline,
 * so that reading, pairing and totals each have a thread. */
#ifndef CORE_HEAP_FEED_H
#define CORE_HEAP_FEED_H

#include "trace/write/recorder.h"

typedef struct heap_feed heap_feed;

heap_feed *heap_feed_new(recorder *owner);
void heap_feed_free(heap_feed *self);

/* Between these two, events may be held back. Call heap_feed_flush before any other use of the
 * recorder. */
void heap_feed_open(heap_feed *self);
void heap_feed_close(heap_feed *self);

/* As yprof_host.heap_events. */
void heap_feed_add(yprof_heap *heap, const yprof_heap_event *events, size_t count);
/* Applies what the recorder's open feed holds, if it has one. */
void heap_feed_flush(recorder *owner);

#endif
