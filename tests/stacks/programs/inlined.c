/* The tests know these line numbers. */
#include "common.h"

#include <string.h>

INLINED void innermost(void)
{
    ALLOCATE(4001);
}

INLINED void middle(void)
{
    innermost();
}

FRAME static void outer(void)
{
    middle();
}

/* GCC makes a copy of it for its constant argument, and moves the unlikely call out of that. */
__attribute__((noinline)) static void cloned(size_t bytes, int count)
{
    if (__builtin_expect(count < 100, 0))
        ALLOCATE(bytes);
}

int main(int count, char **arguments)
{
    outer();
    cloned(4002, count);
    char text[4003] = {0};
    KEEP(arguments);
    KEEP(memset(text, 'x', sizeof text - 1));
    char *copy = strdup(text);
    KEEP(copy);
    free(copy);
    return 0;
}
