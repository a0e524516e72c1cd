/* new_edges: operator new fails, with and without a new_handler, and is asked for sizes that the
 * C++ library would round. Built as a library, a C program opens it privately. */
#include <cstdint>
#include <new>
#include <sys/resource.h>

#include "case.h"

static volatile size_t too_big = SIZE_MAX / 4;

LEAKING_SITE(site_handler, 5099)
LEAKING_SITE(site_after, 5101)

SITE void site_exact()
{
    KEEP(operator new(0));
    KEEP(operator new(100, std::align_val_t(64)));
}

SITE void site_failures()
{
    bool thrown = false;
    try {
        KEEP(new char[too_big]);
    } catch (const std::bad_alloc &) {
        thrown = true;
    }
    char *none = new (std::nothrow) char[too_big];
    KEEP(none);
    EXPECT(thrown && !none);
}

SITE void site_retried()
{
    char *block = new char[1 << 30];
    KEEP(block);
    delete[] block;
}

static void give_up()
{
    site_handler();
    throw std::bad_alloc();
}

static rlimit address_space;

static void make_room()
{
    setrlimit(RLIMIT_AS, &address_space);
}

extern "C" int run()
{
    site_exact();
    site_failures();
    std::set_new_handler(give_up);
    site_failures();

    getrlimit(RLIMIT_AS, &address_space);
    const rlimit tight = {1 << 29, address_space.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
    std::set_new_handler(make_room);
    site_retried();
    site_after();
    return 0;
}

#ifndef LIBRARY
int main()
{
    return run();
}
#endif
