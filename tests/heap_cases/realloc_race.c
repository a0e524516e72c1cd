/* realloc_race: threads share one arena, and blocks are too large for their caches, so the address
 * that one thread's realloc gives up is often another's before that call returns. */
#include <malloc.h>
#include <pthread.h>

#include "case.h"

enum { THREADS = 4, ROUNDS = 20000 };

static void *kept[THREADS][ROUNDS];

SITE void *site_first(void)
{
    void *block = malloc(1201);
    KEEP(block);
    return block;
}

SITE void *site_kept(void)
{
    void *block = malloc(1201);
    KEEP(block);
    return block;
}

SITE void *site_grown(void *old)
{
    void *block = realloc(old, 2503);
    KEEP(block);
    return block;
}

static void *worker(void *slots)
{
    for (int i = 0; i < ROUNDS; i++) {
        void *first = site_first();
        ((void **)slots)[i] = site_kept();
        free(site_grown(first));
    }
    return NULL;
}

int main(void)
{
    mallopt(M_ARENA_MAX, 1);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, worker, kept[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
