/* One thread allocates and another frees at once, so one block is live at a time. */
#include <pthread.h>
#include <semaphore.h>

#include "heap_cases/case.h"

enum { BLOCKS = 5000 };

static sem_t made, freed;
static void *block;

static void *free_blocks(void *unused)
{
    for (int i = 0; i < BLOCKS; i++) {
        sem_wait(&made);
        free(block);
        sem_post(&freed);
    }
    return unused;
}

SITE void site_handed(void)
{
    block = malloc(100003);
}

int main(void)
{
    sem_init(&made, 0, 0);
    sem_init(&freed, 0, 0);
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, free_blocks, NULL) == 0);
    for (int i = 0; i < BLOCKS; i++) {
        site_handed();
        sem_post(&made);
        sem_wait(&freed);
    }
    return pthread_join(thread, NULL);
}
