/* inlined_allocator: it goes straight to jemalloc's slow path, as an inlined malloc does. */
#include "case.h"

void *je_malloc_default(size_t size);

int main(void)
{
    KEEP(malloc(1));
    KEEP(je_malloc_default(100));
    return 0;
}
