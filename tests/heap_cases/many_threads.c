/*
 * many_threads: 4000 short threads run, eight at a time. Each leaks one block
 * and allocates and frees three.
 *
 * Right answer (exit status 0):
 *   site_thread_leak: allocations 4000, bytes allocated 596000, leaked bytes 596000
 *   site_thread_churn: allocations 12000, bytes allocated 1812000, leaked bytes 0
 */
#include <pthread.h>
#include <stdlib.h>

#include "case.h"

SITE void site_thread_leak(void)
{
    for (int i = 0; i < 1; i++)
        KEEP(malloc(149));
}

SITE void site_thread_churn(void)
{
    for (int i = 0; i < 3; i++) {
        void *p = malloc(151);
        KEEP(p);
        free(p);
    }
}

static void *worker(void *arg)
{
    site_thread_leak();
    site_thread_churn();
    return arg;
}

int main(void)
{
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 64 * 1024);
    for (int round = 0; round < 500; round++) {
        pthread_t t[8];
        for (int i = 0; i < 8; i++)
            if (pthread_create(&t[i], &attr, worker, NULL) != 0)
                return 2;
        for (int i = 0; i < 8; i++)
            pthread_join(t[i], NULL);
    }
    return 0;
}
