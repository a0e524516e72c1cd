/* Preloaded, it refuses the layer's allocation number FAIL_AT, and then makes the file "refused".
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

static bool refuses(const void *caller)
{
    static _Atomic long made;
    Dl_info place;
    const char *chosen = getenv("FAIL_AT");
    if (!chosen || !dladdr(caller, &place) || !strstr(place.dli_fname, "libyprof_vulkan") ||
        ++made != strtol(chosen, NULL, 10))
        return false;
    close(creat("refused", 0600));
    return true;
}

static void *allocate(void *old, size_t size, const void *caller)
{
    return refuses(caller) ? NULL : realloc(old, size ? size : 1);
}

EXPORT void *calloc(size_t count, size_t size)
{
    void *memory = allocate(NULL, count * size, __builtin_return_address(0));
    if (memory)
        explicit_bzero(memory, count * size); /* a compiler would make memset a call to calloc */
    return memory;
}

EXPORT void *reallocarray(void *old, size_t count, size_t size)
{
    return allocate(old, count * size, __builtin_return_address(0));
}
