/* A library to preload: llvmpipe's first thread always wakes late, as on a busy machine. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

__attribute__((visibility("default"))) int pthread_cond_wait(pthread_cond_t *cond,
                                                             pthread_mutex_t *mutex)
{
    __typeof__(pthread_cond_wait) *original = dlsym(RTLD_NEXT, "pthread_cond_wait");
    const int result = original(cond, mutex);
    char name[16] = "";
    if (prctl(PR_GET_NAME, name) == 0 && strcmp(name, "llvmpipe-0") == 0) {
        pthread_mutex_unlock(mutex);
        usleep(20000);
        pthread_mutex_lock(mutex);
    }
    return result;
}
