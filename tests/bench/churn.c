/* churn COUNT [THREADS]: makes COUNT allocations in all, of which a few thousand are live at once.
 * Each thread frees its own, so the work per allocation is the same for any number of threads. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

enum { SLOTS = 4096, MOST_THREADS = 64 };

static long rounds;

__attribute__((noinline)) static void *churn_block(unsigned depth, size_t size)
{
    void *volatile block = depth ? churn_block(depth - 1, size) : malloc(size);
    return block;
}

static void *churn_thread(void *seed)
{
    void *slots[SLOTS] = {0};
    uint64_t state = (uintptr_t)seed;
    for (long round = 0; round < rounds; round++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        void **slot = &slots[(state >> 20) % SLOTS];
        free(*slot);
        *slot = churn_block(8 + (unsigned)(state >> 61), 16 + (state >> 40) % 496);
    }
    for (size_t slot = 0; slot < SLOTS; slot++)
        free(slots[slot]);
    return NULL;
}

int main(int argc, char **argv)
{
    const long count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    if (argc < 2 || count < 1 || count > MOST_THREADS)
        return 2;
    rounds = strtol(argv[1], NULL, 10) / count;
    pthread_t threads[MOST_THREADS];
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, churn_thread, (void *)(i + 1));
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
