/* A service: shop LEAK. It serves a request a millisecond until the file "stop" exists, each one a
 * frame, and leaks LEAK bytes on each. It prints how many it served. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <yprof/client.h>

#define SITE __attribute__((noinline))

enum { CACHE_SLOTS = 4, PAGE_BYTES = 1000, MOST_REQUESTS = 120000 };

static void *volatile cache[CACHE_SLOTS];
static void *volatile session;

static SITE void cache_page(int request)
{
    free(cache[request % CACHE_SLOTS]);
    cache[request % CACHE_SLOTS] = malloc(PAGE_BYTES);
}

static SITE void open_session(size_t bytes)
{
    session = malloc(bytes);
}

int main(int count, char **arguments)
{
    const size_t leak = count > 1 ? strtoul(arguments[1], NULL, 10) : 1;
    yprof_frame_profiler *frames = yprof_frames_create(1);
    int served = 0;
    do {
        yprof_frames_begin(frames, 1, 1, 0, 0);
        cache_page(served);
        open_session(leak);
        usleep(1000);
        yprof_frames_end(frames, served % 10 == 9 ? 40000 : 10000);
    } while (++served < MOST_REQUESTS && access("stop", F_OK) != 0);
    printf("%d\n", served);
    return 0;
}
