/* Work that is made of locks or of system calls: `blocking_calls CASE`. It prints how many
 * nanoseconds of CPU time one operation took. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4, SLOTS = 1 << 16, STRIPES = 16, QUEUE = 16 };

static long operations;
static pthread_mutex_t stripes[STRIPES];
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned long slots[SLOTS];
static int queued, there[2], back[2];

/* About a nanosecond and a half for each step. */
static unsigned long work(unsigned long seed, int steps)
{
    for (int i = 0; i < steps; i++)
        seed = (seed ^ seed >> 29) * 0x9e3779b97f4a7c15U + 1;
    return seed;
}

static void run_threads(int count, void *(*run)(void *))
{
    pthread_t threads[THREADS];
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, run, (void *)i);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* A hash table with a lock for each sixteenth. */
static void *update_table(void *number)
{
    unsigned long key = (unsigned long)number;
    for (long i = 0; i < operations / THREADS; i++) {
        key = work(key, 100);
        pthread_mutex_lock(&stripes[key % STRIPES]);
        slots[key % SLOTS] = work(slots[key % SLOTS], 10);
        pthread_mutex_unlock(&stripes[key % STRIPES]);
    }
    return NULL;
}

/* Producers and consumers of jobs of a few microseconds, with a short queue. */
static void *pass_jobs(void *number)
{
    const int produces = (long)number % 2;
    for (long i = 0; i < operations / 2; i++) {
        slots[(long)number * 64] = work((unsigned long)i, 2000);
        pthread_mutex_lock(stripes);
        while (queued == (produces ? QUEUE : 0))
            pthread_cond_wait(&changed, stripes);
        queued += produces ? 1 : -1;
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(stripes);
    }
    return NULL;
}

static void *exchange_bytes(void *first)
{
    char byte = 0;
    for (long i = 0; i < operations; i++)
        if ((first && write(there[1], &byte, 1) != 1) ||
            read(first ? back[0] : there[0], &byte, 1) != 1 ||
            (!first && write(back[1], &byte, 1) != 1))
            exit(1);
    return NULL;
}

static void *take_free_lock(void *unused)
{
    for (long i = 0; i < operations; i++) {
        pthread_mutex_lock(stripes);
        pthread_mutex_unlock(stripes);
    }
    return unused;
}

static void *write_nowhere(void *unused)
{
    const int null = open("/dev/null", O_WRONLY);
    for (long i = 0; i < operations; i++)
        if (write(null, "", 1) != 1)
            exit(1);
    return unused;
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void *(*run)(void *);
        int threads;
        long operations;
    } cases[] = {{"table", update_table, THREADS, 4000000},
                 {"queue", pass_jobs, THREADS, 100000},
                 {"pipes", exchange_bytes, 2, 30000},
                 {"free_lock", take_free_lock, 1, 20000000},
                 {"empty_write", write_nowhere, 1, 1000000}};
    if (count != 2 || pipe(there) != 0 || pipe(back) != 0)
        return 2;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, arguments[1]) != 0)
            continue;
        operations = cases[i].operations;
        const clock_t start = clock();
        run_threads(cases[i].threads, cases[i].run);
        printf("%.1f\n", (double)(clock() - start) * 1e9 / CLOCKS_PER_SEC / (double)operations);
        return 0;
    }
    return 2;
}
