/* deep_binding: a plugin is opened with RTLD_DEEPBIND, which puts the C library ahead of every
 * preloaded one. It frees one of the program's blocks, and leaves two of its own. */
#include <dlfcn.h>

#include "case.h"

#ifdef LIBRARY
SITE void site_plugin(void *given)
{
    free(given);
    KEEP(realloc(calloc(1, 100), 5119));
    KEEP(aligned_alloc(64, 128));
}
#else
SITE void *site_given(void)
{
    void *block = malloc(5147);
    KEEP(block);
    return block;
}

int main(void)
{
    KEEP(&free); /* without PIE, this makes the executable the first to define it */
    void *plugin = dlopen("libdeep_binding.so", RTLD_NOW | RTLD_DEEPBIND);
    EXPECT(plugin);
    ((void (*)(void *))dlsym(plugin, "site_plugin"))(site_given());
    return 0;
}
#endif
