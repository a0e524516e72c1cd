/* pace RATE SECONDS: replaces RATE random blocks a second, and prints how many bytes its parent,
 * the host, wrote to the disk meanwhile. A burst comes first, so that the last chunks are nearly
 * full. pace spans COUNT: makes COUNT spans, each with a name of its own, and a few allocations. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <yprof/client.h>

enum { SLOTS = 5000, BURST = 28000, SECOND = 1000000000 };

static void replace_block(void)
{
    static void *volatile slots[SLOTS];
    const long slot = random() % SLOTS;
    free(slots[slot]);
    slots[slot] = malloc((size_t)random() % 3000);
}

static long written_by_parent(void)
{
    char line[100];
    snprintf(line, sizeof line, "/proc/%d/io", getppid());
    FILE *counts = fopen(line, "re");
    if (!counts)
        exit(1);
    static const char key[] = "write_bytes:";
    long bytes = 0;
    while (fgets(line, sizeof line, counts))
        if (strncmp(line, key, strlen(key)) == 0)
            bytes = strtol(line + strlen(key), NULL, 10);
    fclose(counts);
    return bytes;
}

static void keep_pace(long rate, long seconds)
{
    sleep(2); /* for the burst and its names to be committed */
    const long before = written_by_parent();
    struct timespec start;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long done = 1; done <= rate * seconds; done++) {
        const long due = start.tv_nsec + done * SECOND / rate;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){start.tv_sec + due / SECOND, due % SECOND}, NULL);
        replace_block();
    }
    if (rate == 0)
        sleep((unsigned)seconds);
    printf("%ld\n", written_by_parent() - before);
}

static void make_spans(long count)
{
    for (long i = 0; i < count; i++) {
        char name[64];
        snprintf(name, sizeof name, "GET /orders/%ld/items?session=%lx", i, random());
        YPROF_SPAN(name);
    }
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    for (int i = 0; i < BURST; i++)
        replace_block();
    if (strcmp(argv[1], "spans") == 0)
        make_spans(strtol(argv[2], NULL, 10));
    else
        keep_pace(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
    return 0;
}
