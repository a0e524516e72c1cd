/* The only pointer that leads to an allocator is a wrapper's, as in zlib, Lua and Rust's std. */
#include "common.h"

static void *default_malloc(size_t bytes)
{
    return malloc(bytes);
}

static void *(*volatile allocate)(size_t) = default_malloc;

int main(void)
{
    free(allocate(4001));
    return 0;
}
