/* Two threads keep loading, calling and unloading ./a.so and ./b.so, which take each other's
 * addresses, while a third forks children that allocate. */
#include "common.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROUNDS = 300, CHILDREN = 50 };

typedef struct plugin {
    const char *path, *function;
    size_t bytes;
} plugin;

FRAME static void *keep_loading(void *argument)
{
    const plugin *own = argument;
    for (int round = 0; round < ROUNDS; round++) {
        void *library = dlopen(own->path, RTLD_NOW);
        ((void (*)(size_t))dlsym(library, own->function))(own->bytes);
        dlclose(library);
    }
    return NULL;
}

FRAME static bool run_child(void)
{
    const pid_t child = fork();
    ALLOCATE(child ? 4003 : 4004);
    if (!child)
        _exit(0);
    int status = 1;
    return waitpid(child, &status, 0) == child && status == 0;
}

int main(void)
{
    plugin plugins[] = {{"./a.so", "plugin_a", 4001}, {"./b.so", "plugin_b", 4002}};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, keep_loading, &plugins[i]);
    for (int i = 0; i < CHILDREN; i++)
        if (!run_child())
            return 3;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
