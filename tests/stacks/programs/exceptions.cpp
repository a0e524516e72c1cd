/* Allocates while exceptions are thrown, while they unwind, and where they are caught. */
#include "common.h"

#include <alloca.h>
#include <stdexcept>

struct guard {
    FRAME ~guard()
    {
        ALLOCATE(4001);
    }
};

FRAME void descend(int depth, int catching)
{
    const guard held;
    KEEP(alloca(16 + 16 * static_cast<size_t>(catching)));
    if (depth == 0)
        throw std::runtime_error("at the bottom");
    try {
        descend(depth - 1, catching);
    } catch (const std::exception &) {
        ALLOCATE(4002);
        if (depth != catching)
            throw;
    }
}

int main()
{
    for (int round = 0; round < 200; round++) {
        try {
            descend(round % 7, round % 5);
        } catch (const std::exception &) {
            ALLOCATE(4003);
        }
    }
}
