/* Writes seeded noise over the memory that it shares with the host, between allocations. The second
 * argument is how many words in a thousand to hit. */
#include <stdint.h>
#include <string.h>

#include "heap_cases/case.h"
#include "support/random.h"

static void corrupt(uint64_t *seed, uint64_t share)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (!strstr(line, "memfd:yprof") || !strstr(line, " rw-s "))
            continue;
        char *rest = line;
        uint64_t *word = (uint64_t *)strtoull(rest, &rest, 16);
        for (uint64_t *end = (uint64_t *)strtoull(rest + 1, NULL, 16); word < end; word++)
            if (random_below(seed, 1000) < share)
                *word = random_bits(seed) >> random_below(seed, 64);
    }
    fclose(maps);
}

int main(int count, char **arguments)
{
    EXPECT(count == 3);
    uint64_t seed = strtoull(arguments[1], NULL, 10) << 32;
    for (int round = 0; round < 3; round++) {
        churn(100000, 61);
        corrupt(&seed, strtoull(arguments[2], NULL, 10));
    }
    churn(200000, 61);
    puts("survived");
    return 0;
}
