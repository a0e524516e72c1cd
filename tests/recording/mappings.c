/* Maps, splits, moves and replaces memory. Sizes are multiples of every page size. */
#include <fcntl.h>
#include <sys/mman.h>

#include "heap_cases/case.h"

enum { UNIT = 1 << 16 };

static inline __attribute__((always_inline)) char *map(char *at, size_t units, int file)
{
    const int flags = MAP_PRIVATE | (at ? MAP_FIXED : 0) | (file < 0 ? MAP_ANONYMOUS : 0);
    char *start = mmap(at, units * UNIT, PROT_READ, flags, file, 0);
    EXPECT(start != MAP_FAILED);
    return start;
}

SITE void site_whole(void)
{
    munmap(map(NULL, 3, -1), 3 * UNIT);
    EXPECT(munmap(map(NULL, 5, -1) + 1, UNIT) != 0);
}

SITE void site_split(void)
{
    char *start = map(NULL, 10, -1);
    EXPECT(munmap(start + 2 * UNIT, 3 * UNIT) == 0);
    EXPECT(munmap(start + 9 * UNIT, UNIT - 1) == 0);
}

SITE void site_moved(void)
{
    char *start = mremap(map(NULL, 2, -1), 2 * UNIT, 100 * UNIT, MREMAP_MAYMOVE);
    EXPECT(start != MAP_FAILED);
    EXPECT(mremap(start, 100 * UNIT, (size_t)1 << 62, MREMAP_MAYMOVE) == MAP_FAILED);
}

SITE void site_covered(int file)
{
    map(map(NULL, 4, -1), 1, file);
}

SITE void site_not_anonymous(int file)
{
    EXPECT(mremap(map(NULL, 1, file), UNIT, 7 * UNIT, MREMAP_MAYMOVE) != MAP_FAILED);
    EXPECT(mmap(NULL, 0, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    KEEP(malloc(64 << 20));
}

SITE char *site_reserved(void)
{
    char *start = mmap(NULL, 50 * UNIT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(start != MAP_FAILED);
    start = mremap(start, 50 * UNIT, 1000 * UNIT, MREMAP_MAYMOVE);
    EXPECT(start != MAP_FAILED);
    return start;
}

/* Units 10 to 12 and 20 to 21, then the seven between them. Units 10 to 14 are closed, 10 is
 * opened again, and the last two are given back. */
SITE void site_opened(char *start)
{
    EXPECT(mprotect(start + 10 * UNIT, 3 * UNIT, PROT_READ) == 0);
    map(start + 20 * UNIT, 2, -1);
    EXPECT(mprotect(start + 10 * UNIT, 12 * UNIT, PROT_READ | PROT_WRITE) == 0);
    EXPECT(mprotect(start, 15 * UNIT, PROT_NONE) == 0);
    EXPECT(mprotect(start + 10 * UNIT, UNIT, PROT_READ) == 0);
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    EXPECT(mmap(start + 20 * UNIT, 2 * UNIT, PROT_NONE, flags, -1, 0) != MAP_FAILED);
}

int main(void)
{
    const int file = open("/proc/self/exe", O_RDONLY);
    site_whole();
    site_split();
    site_moved();
    site_covered(file);
    site_not_anonymous(file);
    site_opened(site_reserved());
    return 0;
}
