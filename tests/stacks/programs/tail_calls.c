/* Functions that end in a jump, and so are on no stack. */
#include "common.h"

#include <string.h>

#ifdef __clang__
#define MAY_JUMP __attribute__((noinline))
#else
#define MAY_JUMP __attribute__((noipa))
#endif

FRAME static void allocate(size_t bytes)
{
    ALLOCATE(bytes);
}

MAY_JUMP void jumps_on(size_t bytes)
{
    allocate(bytes);
}

MAY_JUMP void *jumps_to_malloc(size_t bytes)
{
    return malloc(bytes);
}

MAY_JUMP void calls_or_jumps(size_t bytes)
{
    allocate(bytes);
    allocate(bytes + 1);
}

__attribute__((cold)) FRAME static void rarely(size_t bytes)
{
    ALLOCATE(bytes);
}

/* Its unlikely part lies elsewhere, but is no other function. */
MAY_JUMP void mostly_returns(size_t bytes)
{
    allocate(1);
    if (bytes > 1)
        rarely(bytes);
    KEEP(bytes);
}

MAY_JUMP char *jumps_to_libc(const char *text)
{
    return strndup(text, 4005);
}

int main(void)
{
    static char text[5000];
    jumps_on(4001);
    free(jumps_to_malloc(4002));
    calls_or_jumps(4003);
    mostly_returns(4005);
    free(jumps_to_libc(memset(text, 'x', sizeof text - 1)));
    return 0;
}
