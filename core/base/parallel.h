/* Shares work that someone waits for among the processors. */
#ifndef CORE_BASE_PARALLEL_H
#define CORE_BASE_PARALLEL_H

#include <pthread.h>

/* With more, they would only wait for memory and for the kernel's locks. */
enum { MAX_PARALLEL_THREADS = 8 };

/* As pthread_create. Signals are left to the loop's thread, except the one for a mapped file that
 * has shrunk. */
int start_thread_without_signals(pthread_t *thread, void *(*run)(void *), void *argument);

/* How many threads are worth giving one job. */
size_t parallel_threads(void);

typedef void parallel_fn(void *context, size_t part);

/* Calls `work` once for each part, on this thread and on some that end before it returns.
 * One part, or one processor, starts no thread. */
void parallel_for(size_t parts, parallel_fn *work, void *context);

/* Helper threads for one caller with many short jobs. They start when they are first needed, and
 * sleep between jobs. */
typedef struct thread_pool thread_pool;

/* `name` is that of its threads, and must outlive it. */
thread_pool *thread_pool_new(const char *name);
void thread_pool_free(thread_pool *self);

/* As parallel_for, on at most this many threads, the caller's included. */
void thread_pool_run(thread_pool *self, size_t threads, size_t parts, parallel_fn *work,
                     void *context);

#endif
