/* probes_allocator: the program looks for the functions of allocators that it does not have. */
#include <dlfcn.h>

#include "case.h"

__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void *tc_malloc(size_t size);

SITE void site_probed(void)
{
    free(realloc(aligned_alloc(256, 100), 2000));
    KEEP(malloc(300));
}

int main(void)
{
    EXPECT(!mallocx && !tc_malloc);
    EXPECT(!dlsym(RTLD_DEFAULT, "mi_malloc") && !dlsym(RTLD_DEFAULT, "_Znwm"));
    site_probed();
    return 0;
}
