/* resident_cases CASE [release|linger|wait|late]: about 32 MiB are resident at the end, for a cause
 * that the case names. Before it exits, it may ask its allocator to give free pages back, sleep a
 * moment, or print a line and wait for the end of its input; `late` does that first. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE static __attribute__((noinline))

enum { SIZE = 32 << 20, BLOCK = 1000, BLOCKS = SIZE / 1024, THREADS = 4 };

static void *volatile blocks[BLOCKS];
static void *volatile last;
static char **arguments;

static void *touched(void *memory, size_t size)
{
    last = memory;
    memset(memory, 1, size);
    __asm__ volatile("" ::: "memory"); /* or the compiler drops what nothing reads */
    return memory;
}

SITE void *scratch(size_t size)
{
    return touched(malloc(size), size);
}

SITE void *keeper(void)
{
    return touched(malloc(BLOCK), BLOCK);
}

/* The overview passes over what is freed on the way out. */
static void linger(void)
{
    usleep(600000);
}

static void fill(int count, size_t size)
{
    for (int i = 0; i < count; i++)
        blocks[i] = scratch(size);
}

static void empty(int count)
{
    for (int i = 0; i < count; i++)
        free(blocks[i]);
}

/* One block in four stays, so one on every page. */
static void pinned(void)
{
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = i % 4 ? scratch(BLOCK) : keeper();
    for (int i = 0; i < BLOCKS; i++)
        if (i % 4)
            free(blocks[i]);
}

static void kept(void)
{
    fill(BLOCKS, BLOCK);
    keeper();
    empty(BLOCKS);
}

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_done;

static void *take_a_turn(void *unused)
{
    pthread_mutex_lock(&turn);
    fill(BLOCKS / THREADS, BLOCK);
    keeper();
    empty(BLOCKS / THREADS);
    pthread_mutex_unlock(&turn);
    pthread_barrier_wait(&all_done);
    return unused;
}

static void *work_at_once(void *unused)
{
    void **own = calloc(BLOCKS / THREADS, sizeof *own);
    for (int i = 0; i < BLOCKS / THREADS; i++)
        own[i] = scratch(BLOCK);
    keeper();
    pthread_barrier_wait(&all_done);
    for (int i = 0; i < BLOCKS / THREADS; i++)
        free(own[i]);
    free((void *)own);
    return unused;
}

/* Freeing a mapped block raises glibc's thresholds, so the next one stays at the arena's top. */
static void *free_large_blocks(void *unused)
{
    for (int i = 0; i < 2; i++)
        free(scratch(SIZE - (1 << 20)));
    return unused;
}

static void run_threads(int count, void *(*work)(void *))
{
    pthread_t threads[THREADS];
    pthread_barrier_init(&all_done, NULL, count);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void in_turn(void)
{
    run_threads(THREADS, take_a_turn);
}

static void at_once(void)
{
    run_threads(THREADS, work_at_once);
}

static void arena_top(void)
{
    run_threads(1, free_large_blocks);
}

SITE void untouched(void)
{
    last = malloc((size_t)SIZE * 4);
}

static void live(void)
{
    untouched();
    fill(BLOCKS, BLOCK);
}

static void tiny(void)
{
    for (int i = 0; i < SIZE / 128; i++)
        scratch(4);
}

SITE void mapped(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    touched(mmap(NULL, (size_t)SIZE * 2, PROT_READ | PROT_WRITE, flags, -1, 0), SIZE);
}

static void globals(void)
{
    static char table[SIZE];
    touched(table, sizeof table);
}

static void *use_stack(void *unused)
{
    char frame[SIZE / 8];
    touched(frame, sizeof frame);
    last = NULL;
    pthread_barrier_wait(&all_done);
    pause();
    return unused;
}

static void stacks(void)
{
    enum { COUNT = 8 };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SIZE / 4);
    pthread_barrier_init(&all_done, NULL, 2);
    for (int i = 0; i < COUNT; i++) {
        pthread_create(&(pthread_t){0}, &attributes, use_stack, NULL);
        pthread_barrier_wait(&all_done);
    }
}

/* Gone before it can be sampled. */
static void spike(void)
{
    free(scratch(SIZE));
}

/* Each worker shares the parent's blocks, and has an eighth as much of its own. The first sets its
 * title as setproctitle does, and the second names its thread. */
static void workers(void)
{
    fill(BLOCKS, BLOCK);
    for (int i = 0; i < THREADS; i++) {
        if (fork() != 0)
            continue;
        if (i == 0) {
            memset(arguments[0], 0, arguments[1] + strlen(arguments[1]) - arguments[0]);
            memcpy(arguments[0], "cases: worker", sizeof "cases: worker");
        } else if (i == 1) {
            prctl(PR_SET_NAME, "janitor");
        }
        scratch(SIZE / 8);
        linger();
        _exit(0);
    }
    while (wait(NULL) > 0) {
    }
}

/* Only the child goes on. */
static void sharers(void)
{
    fill(BLOCKS, BLOCK);
    if (fork() != 0)
        _exit(wait(NULL) < 0);
}

/* Two children write to all that they share with their parent, which no counter shows. */
static void copiers(void)
{
    fill(BLOCKS, BLOCK);
    for (int child = 0; child < 2; child++) {
        if (fork() != 0)
            continue;
        for (int i = 0; i < BLOCKS; i++)
            touched(blocks[i], BLOCK);
        return;
    }
}

/* Keeps a busy ring, and next to nothing else. */
static void churn(void)
{
    for (int i = 0; i < 1000000; i++)
        free(scratch(8));
}

static void release(void)
{
    void (*tcmalloc)(void) = dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory");
    void (*mimalloc)(bool) = dlsym(RTLD_DEFAULT, "mi_collect");
    if (tcmalloc)
        tcmalloc();
    else if (mimalloc)
        mimalloc(true);
    else
        malloc_trim(0);
}

static bool await_input(void)
{
    return write(1, "ready\n", 6) == 6 && read(0, &(char){0}, 1) == 0;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"pinned", pinned},   {"kept", kept},           {"in_turn", in_turn}, {"at_once", at_once},
        {"live", live},       {"arena_top", arena_top}, {"tiny", tiny},       {"mapped", mapped},
        {"globals", globals}, {"stacks", stacks},       {"spike", spike},     {"workers", workers},
        {"churn", churn},     {"copiers", copiers},     {"sharers", sharers},
    };
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        if (argc > 2 && strcmp(argv[2], "late") == 0 && !await_input())
            return 1;
        cases[i].run();
        if (argc > 2 && strcmp(argv[2], "release") == 0)
            release();
        else if (argc > 2 && strcmp(argv[2], "linger") == 0)
            linger();
        else if (argc > 2 && strcmp(argv[2], "wait") == 0)
            return !await_input();
        return 0;
    }
    return 2;
}
