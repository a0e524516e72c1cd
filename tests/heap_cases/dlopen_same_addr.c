/*
 * dlopen_same_addr: two different plugins are loaded and unloaded in turn,
 * three times each, and land on the same address. Their code has the same
 * layout but different stack frame sizes.
 *
 * Right answer (exit status 0):
 *   site_plugin_a: allocations 15, bytes allocated 61935, leaked bytes 61935
 *   site_plugin_b: allocations 15, bytes allocated 61995, leaked bytes 61995
 * The callers of both functions are run_plugin, then main. Run it by a path
 * that contains a slash.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "case.h"

#ifdef PLUGIN
SITE void PLUGIN(void)
{
    char frame[FRAME] __attribute__((aligned(16)));
    KEEP(frame);
    for (int i = 0; i < 5; i++)
        KEEP(malloc(SIZE));
}
#else
static SITE void *run_plugin(const char *self, const char *tag)
{
    char text[4096];
    snprintf(text, sizeof text, "%s_%s.so", self, tag);
    void *lib = dlopen(text, RTLD_NOW);
    if (!lib)
        exit(2);
    snprintf(text, sizeof text, "site_plugin_%s", tag);
    void *entry = dlsym(lib, text);
    ((void (*)(void))entry)();
    dlclose(lib);
    return entry;
}

int main(int argc, char **argv)
{
    int same = 0;
    (void)argc;
    for (int i = 0; i < 3; i++) {
        void *a = run_plugin(argv[0], "a");
        same += a == run_plugin(argv[0], "b");
    }
    printf("same address in %d of 3 rounds\n", same);
    return 0;
}
#endif
