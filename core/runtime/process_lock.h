/* The locks of yprof/runtime.h. */
#ifndef CORE_RUNTIME_PROCESS_LOCK_H
#define CORE_RUNTIME_PROCESS_LOCK_H

#include <yprof/runtime.h>

/* The holder is in a critical section. */
void process_lock_take(yprof_lock *lock);
void process_lock_release(yprof_lock *lock);

#endif
