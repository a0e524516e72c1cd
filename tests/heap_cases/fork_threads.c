/* fork_threads: the main thread forks again and again while three others allocate. Each child
 * allocates on the thread that forked and on a new one. */
#include <pthread.h>
#include <sys/wait.h>

#include "case.h"

LEAKING_SITE(site_child, 5009)
LEAKING_SITE(site_child_thread, 5011)

SITE void *site_workers(void *unused)
{
    churn(100000, 41);
    return unused;
}

static void *child_thread(void *unused)
{
    site_child_thread();
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, site_workers, NULL);
    for (int i = 0; i < 30; i++) {
        if (fork() == 0) {
            pthread_create(&threads[0], NULL, child_thread, NULL);
            pthread_join(threads[0], NULL);
            site_child();
            _exit(0);
        }
        int status = 0;
        EXPECT(wait(&status) > 0 && status == 0);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
