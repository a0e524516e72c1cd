/* early_calls: the first allocation comes from .preinit_array, before any library has started.
 * Built as a library, this is a dlsym that allocates, as those of older C libraries do. */
#include <dlfcn.h>
#include <string.h>

#include "case.h"

#ifdef LIBRARY
static char *scratch;

void *dlsym(void *scope, const char *name)
{
    free(calloc(1, 32));
    if (!scratch)
        scratch = strdup("kept");
    void *(*real)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    return real(scope, name); /* a jump, so that RTLD_NEXT still starts from the caller */
}

int library_grows_its_block(void)
{
    scratch = realloc(scratch ?: strdup("kept"), 100000);
    const int intact = strcmp(scratch, "kept") == 0;
    free(scratch);
    return intact;
}
#else
int library_grows_its_block(void);

LEAKING_SITE(site_preinit, 5059)
LEAKING_SITE(site_main, 5077)

__attribute__((section(".preinit_array"), used)) static void (*const preinit)(void) = site_preinit;

int main(void)
{
    site_main();
    EXPECT(library_grows_its_block());
    return 0;
}
#endif
