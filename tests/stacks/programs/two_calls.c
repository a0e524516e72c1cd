/* One function that allocates on two lines, and another. */
#include "common.h"

static FRAME void twice(void)
{
    KEEP(malloc(4001));
    KEEP(malloc(4002));
}

static FRAME void once(void)
{
    KEEP(malloc(4003));
}

int main(void)
{
    twice();
    once();
    return 0;
}
