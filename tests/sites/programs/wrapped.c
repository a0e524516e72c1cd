/* Allocates through wrappers of its own, and through functions that only look like them. With an
 * argument, only `first` runs. */
#include <stdio.h>
#include <string.h>

#include "site.h"

WHOLE void *foo_malloc(size_t size)
{
    return keep(malloc(size));
}

WHOLE void *foo_zalloc(size_t size)
{
    return keep(memset(foo_malloc(size), 0, size));
}

WHOLE void *heap_alloc(size_t size)
{
    return keep(malloc(size));
}

/* It chooses the size. */
WHOLE void node_alloc(void)
{
    keep(malloc(48));
}

/* It makes two blocks. */
WHOLE void matrix_alloc(size_t cells)
{
    keep(malloc(16));
    keep(malloc(cells));
}

/* It has one caller. */
WHOLE void try_out_malloc(void)
{
    keep(malloc(70));
}

WHOLE void allocate_table(size_t size)
{
    keep(malloc(size));
}

#define USER(name, size)                                                                           \
    WHOLE void name(void)                                                                          \
    {                                                                                              \
        keep(foo_zalloc(size));                                                                    \
        keep(heap_alloc((size) / 10));                                                             \
        node_alloc();                                                                              \
        matrix_alloc((size) / 100);                                                                \
        allocate_table((size) / 1000);                                                             \
        keep(NULL);                                                                                \
    }

USER(first, 30000)
USER(second, 20000)
USER(third, 10000)

int main(int argc, char **argv)
{
    puts(argv[0]);
    first();
    if (argc == 1) {
        second();
        third();
    }
    try_out_malloc();
    return 0;
}
