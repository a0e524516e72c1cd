/* Shares work that someone waits for among the processors. */
#ifndef CORE_BASE_PARALLEL_H
#define CORE_BASE_PARALLEL_H

#include <pthread.h>

/* As pthread_create. Signals are left to the loop's thread, except the one for a mapped file that
 * has shrunk. */
int start_thread_without_signals(pthread_t *thread, void *(*run)(void *), void *argument);

typedef void parallel_fn(void *context, size_t part);

/* Calls `work` once for each part, on this thread and on some that end before it returns.
 * One part, or one processor, starts no thread. */
void parallel_for(size_t parts, parallel_fn *work, void *context);

#endif
