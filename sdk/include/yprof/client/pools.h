/* Tells yprof about the blocks of the program's own allocator, such as an arena or a tensor cache.
 * Pools of one name make up the heap of that name. Any thread; a NULL pool does nothing. */
#ifndef YPROF_CLIENT_POOLS_H
#define YPROF_CLIENT_POOLS_H

#include <yprof/client/link.h>

enum { YPROF_MAX_POOL_NAME = 127 };

typedef struct yprof_pool {
    size_t name_size;
    char name[YPROF_MAX_POOL_NAME + 1];
} yprof_pool;

/* NULL without a host, and for a name that is empty or too long. */
static inline yprof_pool *yprof_pool_create(const char *name)
{
    const size_t length = name ? strlen(name) : 0;
    if (!yprof_attached() || length == 0 || length > YPROF_MAX_POOL_NAME)
        return NULL;
    yprof_pool *pool = (yprof_pool *)yprof__reallocate(NULL, sizeof *pool);
    if (pool) {
        pool->name_size = length + 1;
        memcpy(pool->name, name, pool->name_size);
    }
    return pool;
}

/* The name goes with every block, so that a forked child needs no introduction. */
YPROF__OUTLINE void yprof__pool_send(const yprof_pool *pool, int64_t address, size_t bytes)
{
    char message[sizeof pool->name + YPROF_MESSAGE_END];
    const int64_t values[] = {yprof__address(pool), address, (int64_t)bytes};
    memcpy(message, pool->name, pool->name_size);
    yprof__send(message, message + pool->name_size, YPROF_MESSAGE_POOL_ALLOCATE, values, 3,
                YPROF_CALLER);
}

/* Call once the block exists, before another thread can free it. The address is never read. */
YPROF__INLINE void yprof_pool_allocate(const yprof_pool *pool, void *address, size_t bytes)
{
    if (pool && address) {
        yprof__pool_send(pool, yprof__address(address), bytes);
        __asm__ volatile(""); /* a tail call would drop the caller from the stack */
    }
}

/* Call before the address can be handed out again. One that the pool does not hold is ignored. */
static inline void yprof_pool_free(const yprof_pool *pool, void *address)
{
    const int64_t values[] = {yprof__address(pool), yprof__address(address)};
    if (pool)
        yprof__send_values(YPROF_MESSAGE_POOL_FREE, values, 2);
}

/* Frees every block of this pool, but not those of other pools of its name. */
static inline void yprof_pool_release_all(const yprof_pool *pool)
{
    const int64_t values[] = {yprof__address(pool)};
    if (pool)
        yprof__send_values(YPROF_MESSAGE_POOL_RELEASE, values, 1);
}

/* Releases all its blocks too. */
static inline void yprof_pool_destroy(yprof_pool *pool)
{
    yprof_pool_release_all(pool);
    free(pool);
}

#endif
