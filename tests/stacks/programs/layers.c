/* Built whole, or in two parts (UPPER, LOWER) with different unwind data. */
#include "common.h"

void middle_layer(size_t bytes);

#ifndef UPPER
FRAME static void lowest_layer(size_t bytes)
{
    ALLOCATE(bytes);
}
FRAME void middle_layer(size_t bytes)
{
    lowest_layer(bytes);
}

void *library_maker(size_t bytes)
{
    return malloc(bytes);
}
#endif

#ifndef LOWER
void *library_maker(size_t bytes);

FRAME static void top_layer(void)
{
    middle_layer(4001);
}

int main(void)
{
    top_layer();
    free(library_maker(4002));
    return 0;
}
#endif
