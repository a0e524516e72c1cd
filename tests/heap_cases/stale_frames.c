/*
 * stale_frames: two call paths reach one function whose alloca varies in size,
 * so now and then the allocating frame lands where the other path's did, with
 * that path's old return addresses still lying in the unwritten alloca area.
 *
 * Right answer (exit status 0):
 *   site_padded: allocations 64, bytes allocated 11456, leaked bytes 0
 *   site_dispatch: allocations 64, bytes allocated 11456, leaked bytes 0
 * site_dispatch counts only the calls that do not pass through site_padded.
 */
#include <alloca.h>
#include <stdlib.h>

#include "case.h"

SITE void allocate(void)
{
    void *block = malloc(179);
    KEEP(block);
    free(block);
    KEEP(0);
}

SITE void with_scratch(size_t size)
{
    KEEP(alloca(size));
    allocate();
    KEEP(0);
}

SITE void site_padded(size_t size)
{
    char padding[200];
    KEEP(padding);
    with_scratch(size);
    KEEP(0);
}

SITE void site_dispatch(void (*path)(size_t), size_t size)
{
    path(size);
    KEEP(0);
}

int main(void)
{
    void (*paths[])(size_t) = {site_padded, with_scratch};
    volatile int calls = 128;
    for (int i = 0; i < calls; i++)
        site_dispatch(paths[i & 1], i & 1 ? 1024 + i / 2 * 16 : 1024);
    return 0;
}
