/* A library whose constructor computes for 200 ms. */
#include "spin.h"

SPINNER(in_constructor)

__attribute__((constructor)) static void construct(void)
{
    in_constructor(200);
}
