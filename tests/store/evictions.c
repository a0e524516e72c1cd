/* evictions COUNT: a cache that replaces COUNT random blocks by ones of random sizes, which
 * compresses badly. Then it frees all, and says "finished". */
#include <stdio.h>
#include <stdlib.h>

enum { SLOTS = 100000 };

static void *volatile slots[SLOTS];

__attribute__((noinline)) static void evict_one(void)
{
    const long slot = random() % SLOTS;
    free(slots[slot]);
    slots[slot] = malloc((size_t)random() % 300);
}

int main(int argc, char **argv)
{
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        evict_one();
    for (long slot = 0; slot < SLOTS; slot++)
        free(slots[slot]);
    return puts("finished") < 0;
}
