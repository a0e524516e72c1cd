/* own_malloc LIBRARY...: opens each copy of a library that has a malloc, calls that, and closes it,
 * while another thread allocates. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "case.h"

#ifdef LIBRARY
void *malloc(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void free(void *block)
{
    munmap(block, 1);
}
#else
static atomic_int done;

static void *allocate_meanwhile(void *unused)
{
    while (!done) {
        churn(10, 50);
        usleep(100);
    }
    return unused;
}

SITE void site_own(void *(*own_malloc)(size_t))
{
    KEEP(own_malloc(100));
}

int main(int count, char **paths)
{
    pthread_t thread;
    pthread_create(&thread, NULL, allocate_meanwhile, NULL);
    for (int i = 1; i < count; i++) {
        void *library = dlopen(paths[i], RTLD_NOW);
        EXPECT(library && !dlopen("/nowhere.so", RTLD_NOW));
        site_own((void *(*)(size_t))dlsym(library, "malloc"));
        dlclose(library);
    }
    done = 1;
    return pthread_join(thread, NULL);
}
#endif
