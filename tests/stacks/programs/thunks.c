/* GCC folds two functions that need their own addresses, and leaves a jump for one of them. The
 * third is a jump in its source too. */
#include "common.h"

#define RESERVE(bytes)                                                                             \
    for (int i = 0; i < 20; i++)                                                                   \
        KEEP(realloc(calloc(i + 1, 3), (i ? 5 : (bytes))));                                        \
    KEEP(calloc(bytes, 7));                                                                        \
    KEEP(calloc(bytes, 9));                                                                        \
    KEEP(calloc(bytes, 11));                                                                       \
    KEEP(calloc(bytes, 13));                                                                       \
    KEEP(calloc(bytes, 15));                                                                       \
    KEEP(calloc(bytes, 17))

void reserve_rows(size_t bytes)
{
    RESERVE(bytes);
}
void reserve_columns(size_t bytes)
{
    RESERVE(bytes);
}

FRAME void grow(size_t bytes)
{
    ALLOCATE(bytes);
}
void enlarge(size_t bytes)
{
    grow(bytes);
}

int main(void)
{
    void (*volatile reserve)(size_t) = reserve_rows;
    reserve(4001);
    reserve = reserve_columns;
    reserve(4002);
    grow(4003);
    return 0;
}
