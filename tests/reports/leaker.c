/* leaker MODE: loses and keeps known blocks.
 *
 *     mixed     loses 10 of open_connection's 1,000 blocks of 300 bytes, and add_root's 64 bytes
 *               with its 3 leaves of 100; keeps the rest in `connections`, and a list in `history`
 *     crash     the same, and is then killed
 *     launch    as mixed, and then forks a child that calls exec once its parent is gone
 *     daemon    the same, but the child exits
 *     shared    keeps what mixed does, and reaches both from `visitor` too, by a longer way
 *     known     loses 7,001 bytes that it suppresses itself, and 211 that it does not
 *     threads   leaves 200 threads unjoined, and joins one
 *     pool      joins 100 threads with small stacks, which were all there at once
 *     setenv    sets a variable to 20,000 values
 *     serve     for each line of input, adds 50 blocks of 40 bytes to `history` and loses 211
 * bytes, and answers with a line */
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SITE __attribute__((noinline))
#define KEEP(block) __asm__ volatile("" : : "r"(block) : "memory")

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): these are the leaks to find */

void **connections;
void *history;
void **visitor;

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "# third party\r\nleak:lose_known\r\nleak:never_called\r\n";
}

SITE void open_connection(void **slot)
{
    *slot = calloc(1, 300);
}

SITE void accept_all(void)
{
    connections = (void **)calloc(1000, sizeof *connections);
    for (int i = 0; i < 1000; i++)
        open_connection(&connections[i]);
    KEEP(connections);
    for (int i = 50; i < 1000; i += 100)
        connections[i] = NULL;
}

SITE void add_leaf(void **slot)
{
    *slot = calloc(1, 100);
}

SITE void add_root(void ***slot)
{
    *slot = (void **)calloc(1, 64);
}

SITE void make_tree(void)
{
    void **root;
    add_root(&root);
    for (int i = 0; i < 3; i++)
        add_leaf(&root[i]);
    KEEP(root);
}

SITE void remember(void)
{
    for (int i = 0; i < 50; i++) {
        void **node = (void **)calloc(1, 40);
        node[1] = history;
        history = (void *)node;
    }
}

SITE void visit(void)
{
    visitor = (void **)calloc(2, sizeof *visitor);
    visitor[0] = (void *)connections;
    visitor[1] = history;
}

SITE void lose_known(void)
{
    KEEP(calloc(1, 7001));
}

SITE void lose_new(void)
{
    KEEP(calloc(1, 211));
}

/* Overwrites the addresses that earlier calls left on the stack and in registers. */
SITE void scrub(void)
{
    free(strdup("scrub"));
    char area[16384];
    memset(area, 0, sizeof area);
    KEEP(area);
}

static void *idle(void *argument)
{
    return argument;
}

static const pthread_attr_t *small_stacks(void)
{
    static pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 17);
    return &attributes;
}

SITE void forget_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, small_stacks(), idle, NULL) != 0)
        abort();
}

SITE void join_threads(int count)
{
    pthread_t threads[100];
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], small_stacks(), idle, NULL) != 0)
            abort();
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

SITE void set_status(int number)
{
    char text[200];
    snprintf(text, sizeof text, "%0190d", number);
    if (setenv("STATUS", text, 1) != 0)
        abort();
}

static void serve(void)
{
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        remember();
        lose_new();
        scrub();
        puts("done");
        fflush(stdout);
    }
}

static void leave_child(bool execs)
{
    int ends[2];
    if (pipe(ends) != 0 || fork() != 0)
        return;
    close(ends[1]);
    if (read(ends[0], &(char){0}, 1) == 0 && execs)
        execlp("true", "true", NULL);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    const bool forks = strcmp(mode, "launch") == 0 || strcmp(mode, "daemon") == 0;
    if (strcmp(mode, "mixed") == 0 || strcmp(mode, "crash") == 0 || forks) {
        make_tree();
        accept_all();
        remember();
    } else if (strcmp(mode, "shared") == 0) {
        accept_all();
        remember();
        visit();
    } else if (strcmp(mode, "known") == 0) {
        lose_known();
        lose_new();
    } else if (strcmp(mode, "threads") == 0) {
        for (int i = 0; i < 200; i++)
            forget_thread();
        join_threads(1);
    } else if (strcmp(mode, "pool") == 0) {
        join_threads(100);
    } else if (strcmp(mode, "setenv") == 0) {
        for (int i = 0; i < 20000; i++)
            set_status(i);
    } else if (strcmp(mode, "serve") == 0) {
        serve();
    }
    scrub();
    if (forks)
        leave_child(strcmp(mode, "launch") == 0);
    return strcmp(mode, "crash") == 0 ? raise(SIGKILL) : 0;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
