/* deep DEPTH...: allocates 4001, 4002, ... bytes that many calls deep.
 * A negative depth also allocates 4000 bytes at every 16th level, on the way down and up. */
#include "common.h"

FRAME static void descend(long left, size_t bytes, int on_the_way)
{
    if (on_the_way && left % 16 == 0)
        ALLOCATE(4000);
    if (left > 1)
        descend(left - 1, bytes, on_the_way);
    else
        ALLOCATE(bytes);
    if (on_the_way && left % 16 == 0)
        ALLOCATE(4000);
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++) {
        const long depth = strtol(arguments[i], NULL, 10);
        descend(labs(depth), 4000 + (size_t)i, depth < 0);
    }
    return 0;
}
