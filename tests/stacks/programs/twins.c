/* Two functions with the same code, and one with two names. */
#include "common.h"

FRAME void reserve_rows(size_t bytes)
{
    ALLOCATE(bytes);
}
FRAME void reserve_columns(size_t bytes)
{
    ALLOCATE(bytes);
}

FRAME void grow(size_t bytes)
{
    ALLOCATE(bytes + 1);
}
void enlarge(size_t bytes) __attribute__((alias("grow")));

int main(void)
{
    void (*volatile reserve)(size_t) = reserve_rows;
    reserve_rows(4001);
    reserve_columns(4002);
    reserve(4003);
    enlarge(4003);
    return 0;
}
