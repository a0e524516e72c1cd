/* Preloaded, it forgets every 97th free, and appends the address to the file "dropped". */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static void (*next_free)(void *block);
static int dropped = -1;

__attribute__((constructor)) static void start(void)
{
    next_free = (void (*)(void *))dlsym(RTLD_NEXT, "free");
    dropped = fcntl(open("dropped", O_WRONLY | O_CREAT | O_APPEND, 0600), F_DUPFD_CLOEXEC, 200);
}

__attribute__((visibility("default"))) void free(void *block)
{
    static atomic_uint calls;
    if (!block || !next_free)
        return;
    char line[32];
    if (++calls % 97 ||
        write(dropped, line, (size_t)snprintf(line, sizeof line, "%zu\n", (size_t)block)) < 0)
        next_free(block);
}
