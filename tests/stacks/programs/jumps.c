/* Tail calls in chains and through pointers. */
#define _GNU_SOURCE
#include "common.h"

#include <stdio.h>

#ifdef __clang__
#define MAY_JUMP __attribute__((noinline))
#else
#define MAY_JUMP __attribute__((noipa))
#endif

static volatile int turn;

FRAME static void deep_end(size_t bytes)
{
    ALLOCATE(bytes);
}
MAY_JUMP static void second_hop(size_t bytes)
{
    deep_end(bytes + 1);
}
MAY_JUMP static void first_hop(size_t bytes)
{
    second_hop(bytes + 1);
}

MAY_JUMP static void *last_maker(size_t bytes)
{
    return malloc(bytes);
}
MAY_JUMP static void *first_maker(size_t bytes)
{
    return last_maker(bytes + 1);
}

MAY_JUMP static void *left(size_t bytes)
{
    return malloc(bytes + 1);
}
MAY_JUMP static void *right(size_t bytes)
{
    return malloc(bytes + 2);
}
MAY_JUMP static void *forks(size_t bytes)
{
    return turn ? left(bytes) : right(bytes);
}

MAY_JUMP static void *factory(size_t bytes)
{
    return malloc(bytes + 1);
}

FRAME static void handle(size_t bytes)
{
    ALLOCATE(bytes);
}
MAY_JUMP static void callback(size_t bytes)
{
    handle(bytes + 1);
}
FRAME static void plain_callback(size_t bytes)
{
    ALLOCATE(bytes);
}

/* The chain leaves the module for a function that is no allocator. */
MAY_JUMP static int last_printer(char **text, int width)
{
    return asprintf(text, "%*s", width, "");
}
MAY_JUMP static int first_printer(char **text, int width)
{
    return last_printer(text, width + 1);
}

/* GCC moves the rare branch, with all of the frame, to "validate.cold". */
__attribute__((cold)) FRAME static void complain(size_t bytes)
{
    ALLOCATE(bytes);
}
MAY_JUMP static void validate(size_t bytes)
{
    if (turn == 0) {
        complain(bytes);
        turn = 0;
    }
}

int main(void)
{
    void *(*volatile make)(size_t) = factory;
    void (*volatile call)(size_t) = callback;
    first_hop(3999);
    free(first_maker(4001));
    free(forks(4001));
    free(make(4003));
    call(4004);
    call = plain_callback;
    call(4006);
    char *text = NULL;
    if (first_printer(&text, 4005) > 0)
        free(text);
    validate(4008);
    return 0;
}
