/* other_bindings: calls that are not bound through the global scope. The program frees through a
 * handle of the C library, and opens a plugin in a namespace of its own, again and again. */
#include <dlfcn.h>

#include "case.h"

SITE void *site_given(void)
{
    void *block = malloc(5147);
    KEEP(block);
    return block;
}

int main(void)
{
#ifndef OTHER_ALLOCATOR
    void (*release)(void *) = (void (*)(void *))dlsym(dlopen("libc.so.6", RTLD_NOW), "free");
    release(site_given());
#endif
    for (int round = 0; round < 5; round++) {
        void *plugin = dlmopen(LM_ID_NEWLM, "libdeep_binding.so", RTLD_NOW);
        EXPECT(plugin);
        ((void (*)(void *))dlsym(plugin, "site_plugin"))(NULL);
        dlclose(plugin);
    }
    /* Its malloc is the C library's, whichever the program has. */
    void *plugin = dlopen("libdeep_binding.so", RTLD_NOW | RTLD_DEEPBIND);
    ((void (*)(void *))dlsym(plugin, "site_plugin"))(NULL);
    return 0;
}
