/* Built with different NAME and PADDING, it gives libraries whose code has the same layout. */
#include "common.h"

#ifndef NAME
#define NAME plugin_a
#define PADDING 256
#endif
#ifndef SCALE
#define SCALE 1
#endif

FRAME static void private_helper(size_t bytes)
{
    ALLOCATE(bytes * SCALE);
}

FRAME void NAME(size_t bytes)
{
    char padding[PADDING];
    KEEP(padding);
    private_helper(bytes);
}

int main(void)
{
    NAME(4001);
    return 0;
}
