#include "layer.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static yprof_map states;
static atomic_uint_fast64_t removals;

/* A thread records many commands into one buffer, so caching its last look-up avoids the lock. */
static __thread struct {
    const void *key;
    void *state;
    uint64_t removals;
} recent;

void *registry_add(const void *key, size_t size)
{
    void *state = try_zeroed(1, size);
    pthread_rwlock_wrlock(&lock);
    const bool added = state && try_put(&states, (uintptr_t)(key ? key : state), state);
    pthread_rwlock_unlock(&lock);
    if (added)
        return state;
    free(state);
    return NULL;
}

void registry_set_key(void *state, const void *key)
{
    pthread_rwlock_wrlock(&lock);
    yprof_map_remove(&states, (uintptr_t)state);
    try_put(&states, (uintptr_t)key, state);
    pthread_rwlock_unlock(&lock);
}

void registry_remove(const void *key)
{
    OWN_MEMORY;
    pthread_rwlock_wrlock(&lock);
    free((void *)(uintptr_t)yprof_map_remove(&states, (uintptr_t)key));
    removals++;
    pthread_rwlock_unlock(&lock);
}

void *registry_find(const void *key)
{
    OWN_MEMORY; /* a thread's first use of `recent` allocates it */
    if (recent.key != key || recent.removals != removals || !recent.state) {
        pthread_rwlock_rdlock(&lock);
        recent.key = key;
        recent.state = (void *)(uintptr_t)yprof_map_get(&states, (uintptr_t)key);
        recent.removals = removals;
        pthread_rwlock_unlock(&lock);
    }
    return recent.state;
}
