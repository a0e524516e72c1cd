/* large_heap SHAPE COUNT: exits with that many blocks, and one lost, so that all roots are read. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "support/random.h"

enum { LARGE = 1 << 20 };

void *volatile root;

/* In one list, in random order. */
static void make_list(void ***nodes, size_t count, uint64_t *seed)
{
    for (size_t i = 0; i < count; i++) {
        const size_t other = random_below(seed, i + 1);
        nodes[i] = nodes[other];
        nodes[other] = calloc(4, sizeof(void *));
    }
    for (size_t i = 0; i + 1 < count; i++)
        *nodes[i] = nodes[i + 1];
    root = nodes[0];
    free(nodes);
}

/* A hash table's entries, each with a key. */
static void make_table(void ***buckets, size_t count, uint64_t *seed)
{
    for (size_t i = 0; i < count / 2; i++) {
        void ***bucket = &buckets[random_below(seed, count / 2)];
        void **entry = calloc(4, sizeof(void *));
        entry[0] = *bucket;
        entry[1] = strdup("a key of the usual length");
        entry[2] = (void *)i;
        *bucket = entry;
    }
    root = buckets;
}

/* A mebibyte each: a third is noise, a third small numbers and a third text. */
static void make_buffers(void ***buffers, size_t count, uint64_t *seed)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t *words = malloc(LARGE);
        for (size_t at = 0; at < LARGE / sizeof *words; at++) {
            const uint64_t noise = random_bits(seed);
            words[at] = i % 3 == 0   ? noise
                        : i % 3 == 1 ? noise % 100000
                                     : (noise & 0x1f1f1f1f1f1f1f1f) | 0x6060606060606060;
        }
        buffers[i] = (void **)words;
    }
    root = buffers;
}

int main(int count, char **arguments)
{
    if (count != 3)
        return 2;
    const size_t blocks = strtoull(arguments[2], NULL, 10);
    uint64_t seed = 1;
    root = strdup("lost");
    (strcmp(arguments[1], "list") == 0 ? make_list
     : strcmp(arguments[1], "table") == 0
         ? make_table
         : make_buffers)(calloc(blocks, sizeof(void *)), blocks, &seed);
    return 0;
}
