/* Applies batches of heap events, in the order given, while the loop thread decodes the next ones.
 * From a submission until pairing_thread_wait has returned, the recorder belongs to this thread;
 * only its names may be used meanwhile, under recorder_lock_names. */
#ifndef CORE_RINGS_PAIRING_THREAD_H
#define CORE_RINGS_PAIRING_THREAD_H

#include "trace/write/recorder.h"

enum { SUBMITTED_EVENTS = 2048 };

typedef struct pairing_thread pairing_thread;

/* NULL if the system refuses the thread. */
pairing_thread *pairing_thread_start(void);
void pairing_thread_stop(pairing_thread *self);

/* Space for the SUBMITTED_EVENTS of the next batch. */
yprof_heap_event *pairing_thread_batch(pairing_thread *self);
/* Waits while the queue is full. */
void pairing_thread_submit(pairing_thread *self, yprof_heap *heap, size_t count);
void pairing_thread_wait(pairing_thread *self);

#endif
