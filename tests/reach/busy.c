/* Loses nothing, while its threads keep moving the only pointers to blocks, until a file "stop"
 * appears. The argument is the number of further threads. */
#include <pthread.h>

#include "heap_cases/case.h"

enum { CHILDREN = 16 };

static void *shuffle(void *unused)
{
    void **parent = malloc(CHILDREN * sizeof *parent);
    for (int i = 0; i < CHILDREN; i++)
        parent[i] = malloc(40);
    for (size_t round = 0; round % 256 || access("stop", F_OK) != 0; round++) {
        /* The sizes reach those that get a mapping each. */
        parent = realloc(parent, (CHILDREN * sizeof *parent) << round * 7 % 13);
        EXPECT(parent);
        free(parent[round % CHILDREN]);
        parent[round % CHILDREN] = malloc(40 + round % 5 * 400);
    }
    for (int i = 0; i < CHILDREN; i++)
        free(parent[i]);
    free(parent);
    return unused;
}

int main(int count, char **arguments)
{
    pthread_t threads[8];
    const int further = count > 1 ? atoi(arguments[1]) : 0;
    for (int i = 0; i < further; i++)
        EXPECT(pthread_create(&threads[i], NULL, shuffle, NULL) == 0);
    fclose(fopen("started", "w"));
    shuffle(NULL);
    for (int i = 0; i < further; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
