/* cancel_pending: a thread with a cancellation pending makes its first allocation, fills its ring
 * and forks. None of these is a cancellation point. */
#include <pthread.h>

#include "case.h"

LEAKING_SITE(site_child, 5081)

static int finished;

SITE void site_pending(void)
{
    churn(300000, 43);
}

static void *worker(void *main_thread_done)
{
    while (!__atomic_load_n((int *)main_thread_done, __ATOMIC_ACQUIRE))
        continue;
    site_pending();
    if (fork() == 0) {
        site_child();
        _exit(0);
    }
    finished = 1;
    pthread_testcancel();
    return NULL;
}

int main(void)
{
    pthread_t thread;
    int cancelled = 0;
    void *result = NULL;
    pthread_create(&thread, NULL, worker, &cancelled);
    pthread_cancel(thread);
    __atomic_store_n(&cancelled, 1, __ATOMIC_RELEASE);
    pthread_join(thread, &result);
    EXPECT(finished && result == PTHREAD_CANCELED);
    return 0;
}
