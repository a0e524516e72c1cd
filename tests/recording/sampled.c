/* Patterns that a biased sampler gets wrong, at an interval of 4 KiB. */
#include <pthread.h>
#include <sys/wait.h>

#include "heap_cases/case.h"

SITE void site_tiny(void)
{
    churn(2000000, 8);
}

SITE void site_empty(void)
{
    churn(2000000, 0);
}

SITE void site_huge(void)
{
    churn(100, 1 << 20);
}

/* These two alternate, and add up to exactly the interval. */
SITE void site_small_beat(void)
{
    churn(1, 96);
}

SITE void site_large_beat(void)
{
    churn(1, 4000);
}

SITE void *site_grown(void *block)
{
    block = realloc(block, 2000);
    KEEP(block);
    return block;
}

LEAKING_SITE(site_leaked, 1000)

SITE void *site_short_thread(void *unused)
{
    churn(1, 1500);
    return unused;
}

SITE void site_forked(void)
{
    churn(1, 1500);
}

int main(void)
{
    site_tiny();
    site_empty();
    site_huge();
    for (int i = 0; i < 100000; i++) {
        site_small_beat();
        site_large_beat();
    }
    for (int i = 0; i < 16000; i++) {
        site_leaked();
        free(site_grown(malloc(1000)));
    }
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, site_short_thread, NULL);
        pthread_join(thread, NULL);
    }
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) {
            site_forked();
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
