/* busy_threads COUNT: waves of that many threads trade blocks, until the host, its parent, has a
 * thread for the pairing, and for some waves more. With one thread or one processor it does not
 * wait. Prints the number of rounds, and whether the host has that thread. */
#include <glob.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "heap_cases/case.h"

enum { MAX_THREADS = 16, SLOTS = 512, ROUNDS = 8192, MAX_EARLY_WAVES = 64, LATER_WAVES = 4 };

static _Atomic(void *) slots[SLOTS];
static atomic_uint next_path;

SITE void *site_traded(void)
{
    void *volatile block = malloc(24);
    return block;
}

SITE void site_grown(void)
{
    void *volatile block = malloc(10);
    block = realloc(block, 1000);
    free(block);
}

SITE void site_mapped(void)
{
    munmap(mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 16);
}

/* Each path is a new stack. */
SITE void site_branching(unsigned path) /* NOLINT(misc-no-recursion) */
{
    if (path == 0) {
        KEEP(malloc(3));
    } else if (path % 2) {
        site_branching(path / 2);
        __asm__ volatile("nop");
    } else {
        site_branching(path / 2);
        __asm__ volatile("nop; nop");
    }
}

static void *work(void *unused)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        free(atomic_exchange(&slots[round * 37 % SLOTS], site_traded()));
        if (round % 8 == 0)
            site_grown();
        if (round % 64 == 0)
            site_branching(++next_path);
        if (round % 4096 == 4095)
            site_mapped();
    }
    return unused;
}

static int host_has_pairing_thread(void)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/%d/task/*/comm", getppid());
    glob_t threads;
    EXPECT(glob(text, 0, NULL, &threads) == 0);
    int found = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *file = fopen(threads.gl_pathv[i], "r");
        found |= file && fgets(text, sizeof text, file) && strcmp(text, "pairing\n") == 0;
        if (file)
            fclose(file);
    }
    globfree(&threads);
    return found;
}

static void run_wave(long count)
{
    pthread_t threads[MAX_THREADS];
    for (long i = 1; i < count; i++)
        EXPECT(pthread_create(&threads[i], NULL, work, NULL) == 0);
    work(NULL);
    for (long i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    const long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    cpu_set_t processors;
    EXPECT(count >= 1 && count <= MAX_THREADS);
    EXPECT(sched_getaffinity(0, sizeof processors, &processors) == 0);
    const int waits = count > 1 && CPU_COUNT(&processors) > 1;
    long waves = 0;
    for (; waits && waves < MAX_EARLY_WAVES && !host_has_pairing_thread(); waves++)
        run_wave(count);
    for (long later = 0; later < LATER_WAVES * MAX_THREADS; later += count, waves++)
        run_wave(count);
    printf("%ld %d\n", waves * count * ROUNDS, host_has_pairing_thread());
    return 0;
}
