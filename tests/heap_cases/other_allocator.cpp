/* other_allocator: the same calls on jemalloc, tcmalloc and mimalloc. Their smallest blocks lie 8
 * bytes apart, and their functions call one another. */
#include <malloc.h>
#include <new>

#include "case.h"

#ifndef OWN_MALLOC
#define OWN_MALLOC malloc
#endif

extern "C" void *OWN_MALLOC(size_t size) noexcept;

SITE void site_tiny()
{
    static char *blocks[1000];
    bool neighbours = false;
    for (char *&block : blocks) {
        block = static_cast<char *>(malloc(8));
        KEEP(block);
        neighbours |= &block > blocks && labs(block - (&block)[-1]) == 8;
    }
    EXPECT(neighbours);
    for (int i = 0; i < 1000; i += 2)
        free(blocks[i]);
}

SITE void site_family()
{
    void *block = nullptr;
    EXPECT(posix_memalign(&block, 64, 100) == 0);
    KEEP(realloc(block, 100000));
    KEEP(reallocarray(calloc(10, 10), 100, 10));
    KEEP(aligned_alloc(64, 128));
    KEEP(memalign(64, 100));
    KEEP(valloc(100));
}

SITE void site_operators()
{
    const std::align_val_t wide{256};
    KEEP(new char[100]);
    KEEP(new (std::nothrow) char[100]);
    void *block = operator new(512, wide);
    KEEP(block);
    operator delete(block, 512, wide);
}

SITE void site_own_entry()
{
    void *block = OWN_MALLOC(300);
    KEEP(block);
    free(block);
    KEEP(OWN_MALLOC(300));
}

int main()
{
    site_tiny();
    site_family();
    site_operators();
    site_own_entry();
    return 0;
}
