/* A small server: server REQUESTS [fixed]. Its cache fills and levels off. Every fourth request
 * fails, and leaks its session unless the server is "fixed". */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <yprof/client.h>

#define SITE __attribute__((noinline))
#define KEEP(block) __asm__ volatile("" : : "r"(block) : "memory")

enum { CACHE_SLOTS = 128, PAGE_BYTES = 4096, SESSION_BYTES = 512, HEADERS = 8 };

static void *cache[CACHE_SLOTS];
static bool fixed;

static SITE void parse_headers(void)
{
    for (int i = 0; i < HEADERS; i++) {
        char *header = malloc(48);
        KEEP(header);
        free(header);
    }
}

static SITE void cache_page(int request)
{
    free(cache[request % CACHE_SLOTS]);
    cache[request % CACHE_SLOTS] = malloc(PAGE_BYTES);
}

static SITE void *open_session(void)
{
    void *session = calloc(1, SESSION_BYTES);
    KEEP(session);
    return session;
}

static SITE void build_reply(void)
{
    char *reply = NULL;
    for (size_t size = 64; size <= 1024; size *= 2) {
        char *larger = realloc(reply, size);
        reply = larger ? larger : reply;
        KEEP(reply);
    }
    free(reply);
}

static SITE bool handle_request(int request)
{
    parse_headers();
    void *session = open_session();
    const bool failed = request % 4 == 3;
    if (failed && !fixed)
        return false; /* NOLINT(clang-analyzer-unix.Malloc): the leak to find */
    cache_page(request / 2);
    build_reply();
    free(session);
    return !failed;
}

/* Requests arrive by the clock, so the server catches up after a busy machine has held it back. */
static void await_requests(void)
{
    static struct timespec due;
    if (!due.tv_sec)
        clock_gettime(CLOCK_MONOTONIC, &due);
    due.tv_nsec += 600000;
    due.tv_sec += due.tv_nsec / 1000000000;
    due.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
}

int main(int count, char **arguments)
{
    const long requests = count > 1 ? strtol(arguments[1], NULL, 10) : 2000;
    fixed = count > 2 && strcmp(arguments[2], "fixed") == 0;
    int served = 0;
    for (int request = 0; request < requests; request++) {
        if (request == 2 * CACHE_SLOTS)
            yprof_mark("warm");
        yprof_span_begin("request");
        served += handle_request(request);
        yprof_span_end();
        if (request % 8 == 0)
            await_requests();
    }
    yprof_mark("stopping");
    for (int slot = 0; slot < CACHE_SLOTS; slot++)
        free(cache[slot]);
    printf("served %d of %ld requests\n", served, requests);
    return 0;
}
