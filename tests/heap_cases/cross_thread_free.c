/*
 * cross_thread_free: a producer hands blocks to a consumer, which frees them.
 * One shared arena makes each freed address come straight back to the
 * producer. The consumer keeps every thousandth block.
 *
 * Right answer (exit status 0):
 *   site_producer: allocations 50000, bytes allocated 102650000, leaked bytes 102650
 */
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "case.h"

enum { COUNT = 50000, SLOTS = 64 };
static void *ring[SLOTS];
static sem_t filled, vacant;

SITE void *site_producer(void *arg)
{
    for (int i = 0; i < COUNT; i++) {
        sem_wait(&vacant);
        ring[i % SLOTS] = malloc(2053);
        sem_post(&filled);
    }
    return arg;
}

int main(void)
{
    pthread_t t;
    mallopt(M_ARENA_MAX, 1);
    sem_init(&filled, 0, 0);
    sem_init(&vacant, 0, SLOTS);
    pthread_create(&t, NULL, site_producer, NULL);
    for (int i = 0; i < COUNT; i++) {
        sem_wait(&filled);
        if (i % 1000 != 0)
            free(ring[i % SLOTS]);
        sem_post(&vacant);
    }
    pthread_join(t, NULL);
    return 0;
}
