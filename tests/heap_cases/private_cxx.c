/* private_cxx: a C program finds a C++ plugin through its RUNPATH, and opens it privately. */
#include <dlfcn.h>

#include "case.h"

int main(void)
{
    EXPECT(!dlerror());
    void *plugin = dlopen("libnew_edges.so", RTLD_NOW | RTLD_LOCAL);
    EXPECT(plugin && dlopen("$ORIGIN/libnew_edges.so", RTLD_NOW) == plugin);
    return ((int (*)(void))dlsym(plugin, "run"))();
}
