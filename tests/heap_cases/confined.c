/* confined: a service shuts itself in, as far as its user may: a new root, another user, no
 * descriptor to spare. Then it starts a thread and a worker process. */
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "case.h"

LEAKING_SITE(site_worker, 5087)

SITE void *site_thread(void *unused)
{
    churn(100000, 47);
    return unused;
}

int main(void)
{
    if (getuid() == 0) {
        KEEP(chroot("."));
        KEEP(setuid(65534));
    }
    if (fork() == 0) {
        site_worker();
        _exit(0);
    }
    EXPECT(wait(NULL) > 0);
    EXPECT(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) == 0);
    pthread_t thread;
    pthread_create(&thread, NULL, site_thread, NULL);
    pthread_join(thread, NULL);
    return 0;
}
