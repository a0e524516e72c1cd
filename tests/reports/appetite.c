/* appetite keep|lose|touch|spin N: allocates ten blocks and 64 MiB, and keeps them, loses N of the
 * blocks, touches N MiB, or uses N ms of CPU time. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BLOCKS = 10, LARGE = 64 << 20 };

static void *volatile blocks[BLOCKS];
static char *volatile large;

__attribute__((noipa)) static void lose(void)
{
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = malloc(1000);
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    const long amount = strtol(arguments[2], NULL, 10);
    lose();
    large = malloc(LARGE);
    for (long i = 0; strcmp(arguments[1], "lose") == 0 && i < amount; i++)
        blocks[i] = NULL;
    if (strcmp(arguments[1], "touch") == 0)
        memset(large, 1, (size_t)amount << 20);
    while (strcmp(arguments[1], "spin") == 0 && clock() < amount * (CLOCKS_PER_SEC / 1000)) {
    }
    return 0;
}
