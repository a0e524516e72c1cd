/* leaf_allocator: the executable's malloc calls nothing, so the compiler lets its callers keep
 * values in registers that any other function may overwrite. */
#include <string.h>

#include "case.h"

static _Alignas(16) char memory[1 << 20];
static size_t used;

__attribute__((noinline)) void *malloc(size_t size)
{
    used += (size | 15) + 1;
    return memory + used - (size | 15) - 1;
}

__attribute__((noinline)) void free(void *block)
{
    KEEP(block);
}

int main(int count, char **arguments)
{
    size_t total = 0;
    for (size_t size = strlen(arguments[count - 1]) % 2; size < 100; size += 2) {
        KEEP(malloc(size));
        total += size / 2;
    }
    EXPECT(total == 49 * 50 / 2);
    return 0;
}
