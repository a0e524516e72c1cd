/* Waiting and locking across processes. */
#ifndef CORE_PROTOCOL_FUTEX_H
#define CORE_PROTOCOL_FUTEX_H

#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline void futex_wait(const atomic_uint *word, uint32_t value, const struct timespec *limit)
{
    syscall(SYS_futex, word, FUTEX_WAIT, value, limit);
}

static inline void futex_wake(const atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

/* Initialises and locks it. The kernel marks a robust mutex when its owner dies, however that
 * happens. */
static inline void lock_new_robust_mutex(pthread_mutex_t *mutex, int sharing)
{
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setpshared(&robust, sharing);
    pthread_mutex_init(mutex, &robust);
    pthread_mutex_lock(mutex);
}

#endif
