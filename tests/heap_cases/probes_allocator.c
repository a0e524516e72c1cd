/* probes_allocator: the program uses jemalloc's and tcmalloc's functions if it finds them, and has
 * neither library. */
#include <stdint.h>

#include "case.h"

__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void *rallocx(void *block, size_t size, int flags);
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);
__attribute__((weak)) void *tc_malloc(size_t size);

enum { ALIGN_256 = 8 };

SITE void site_probed(void)
{
    char *block = mallocx ? mallocx(100, ALIGN_256) : aligned_alloc(256, 100);
    EXPECT((uintptr_t)block % 256 == 0);
    block[99] = 'x';
    block = rallocx ? rallocx(block, 2000, 0) : realloc(block, 2000);
    EXPECT(block[99] == 'x');
    if (sdallocx)
        sdallocx(block, 2000, 0);
    else
        free(block);
    KEEP(tc_malloc ? tc_malloc(300) : malloc(300));
}

int main(void)
{
    site_probed();
    return 0;
}
