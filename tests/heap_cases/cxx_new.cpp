/*
 * cxx_new: plain, array, nothrow and over-aligned new are paired with sized
 * and aligned delete. Each function keeps its first block. A thread_local
 * destructor also allocates.
 *
 * Right answer (exit status 0):
 *   site_new_sized: allocations 3, bytes allocated 12633, leaked bytes 4211
 *   site_new_array: allocations 3, bytes allocated 12651, leaked bytes 4217
 *   site_new_nothrow: allocations 3, bytes allocated 12657, leaked bytes 4219
 *   site_new_aligned: allocations 3, bytes allocated 13056, leaked bytes 4352
 *   site_thread_local_dtor: allocations 3, bytes allocated 12687, leaked bytes 4229
 */
#include <new>
#include <stdlib.h>
#include <thread>

#include "case.h"

struct Plain {
    char bytes[4211];
};
struct alignas(256) Wide {
    char bytes[256 * 17];
};

SITE void site_new_sized()
{
    for (int i = 0; i < 3; i++) {
        Plain *p = new Plain;
        KEEP(p);
        if (i > 0)
            delete p;
    }
}

SITE void site_new_array()
{
    for (int i = 0; i < 3; i++) {
        char *p = new char[4217];
        KEEP(p);
        if (i > 0)
            delete[] p;
    }
}

SITE void site_new_nothrow()
{
    for (int i = 0; i < 3; i++) {
        char *p = new (std::nothrow) char[4219];
        KEEP(p);
        if (i > 0)
            delete[] p;
    }
}

SITE void site_new_aligned()
{
    for (int i = 0; i < 3; i++) {
        Wide *p = new Wide;
        KEEP(p);
        if (i > 0)
            delete p;
    }
}

SITE void site_thread_local_dtor()
{
    for (int i = 0; i < 3; i++) {
        char *p = new char[4229];
        KEEP(p);
        if (i > 0)
            delete[] p;
    }
}

struct AtThreadEnd {
    ~AtThreadEnd()
    {
        site_thread_local_dtor();
    }
};

int main()
{
    site_new_sized();
    site_new_array();
    site_new_nothrow();
    site_new_aligned();
    std::thread([] {
        thread_local AtThreadEnd object;
        KEEP(&object);
    }).join();
    return 0;
}
