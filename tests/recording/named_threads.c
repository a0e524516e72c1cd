/* Threads are named by themselves, by another, or not at all, which leaves them their maker's name.
 */
#include <pthread.h>
#include <sys/prctl.h>

#include "heap_cases/case.h"

static pthread_barrier_t named;

static void *nameless(void *unused)
{
    KEEP(malloc(6043));
    return unused;
}

static void *names_itself(void *unused)
{
    KEEP(malloc(6029));
    prctl(PR_SET_NAME, "decoder");
    pthread_t thread;
    pthread_create(&thread, NULL, nameless, NULL);
    pthread_join(thread, NULL);
    return unused;
}

static void *is_named(void *unused)
{
    pthread_barrier_wait(&named);
    KEEP(malloc(6037));
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&named, NULL, 2);
    pthread_create(&thread, NULL, names_itself, NULL);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, is_named, NULL);
    pthread_setname_np(thread, "loader");
    pthread_barrier_wait(&named);
    pthread_join(thread, NULL);
    KEEP(malloc(6047));
    return 0;
}
