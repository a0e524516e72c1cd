/* inside_dlopen: the first calls of some hooks come while the loader is busy: from a thread that a
 * library's constructor waits for, and between a failed dlopen and its dlerror. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>

#include "case.h"

#ifdef LIBRARY

SITE void *site_awaited(void *unused)
{
    KEEP(aligned_alloc(64, 4160));
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    return unused;
}

__attribute__((constructor)) static void start_and_await(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, site_awaited, NULL);
    pthread_join(thread, NULL);
}

#else

int main(void)
{
    EXPECT(dlopen("libinside_dlopen.so", RTLD_NOW));
    EXPECT(!dlopen("nonexistent", RTLD_NOW));
    KEEP(memalign(64, 64));
    EXPECT(dlerror());
    return 0;
}

#endif
