/* A forked child has its parent's blocks too, but they count once, as the parent's. If the parent
 * ends first, as for a daemon, those that the child still has pass to it, as carried blocks. */
#ifndef CORE_HEAP_INHERITANCE_H
#define CORE_HEAP_INHERITANCE_H

#include "trace/write/recorder.h"

/* Only such heaps take part. */
void heap_follow_forks(yprof_heap *heap);

/* The image of this thread forks, after the events so far. One of the other two calls must follow,
 * with the same nonzero number. If the image ends before that, its blocks stay live until then. */
void heap_begin_fork(recorder *owner, uint32_t thread, uint64_t fork);
void heap_finish_fork(recorder *owner, uint32_t thread, uint64_t fork, uint32_t child_thread);
void heap_cancel_fork(recorder *owner, uint32_t thread, uint64_t fork);

/* The image of this thread is about to end. The kernel can take longer over that than a child
 * lives, and the child is its heir all the same. */
void heap_begin_exit(recorder *owner, uint32_t thread);

#endif
