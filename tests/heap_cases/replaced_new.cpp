/* replaced_new: the program has its own operator new and delete, which put a header on each block.
 * The forms that it leaves to the C++ library must still lead to them. */
#include <new>

#include "case.h"

enum { HEADER = 16 };
static volatile int live;

OPAQUE void *operator new(size_t size)
{
    live++;
    return static_cast<char *>(malloc(size + HEADER)) + HEADER;
}

OPAQUE void operator delete(void *block) noexcept
{
    live--;
    free(static_cast<char *>(block) - HEADER);
}

SITE void site_replaced()
{
    const int before = live;
    char *kept = new (std::nothrow) char[1000];
    char *dropped = new char[2000];
    KEEP(kept);
    KEEP(dropped);
    EXPECT(live == before + 2);
    delete[] dropped;
    EXPECT(live == before + 1);
}

int main()
{
    site_replaced();
    return 0;
}
