/* other_memory: memory that does not come from a plain anonymous mmap. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "case.h"

enum { UNIT = 1 << 16, BOTH = PROT_READ | PROT_WRITE, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };

SITE void site_raw(void)
{
    munmap((void *)syscall(SYS_mmap, 0L, 3L * UNIT, BOTH, ANONYMOUS, -1L, 0L), 3 * UNIT);
    syscall(SYS_munmap, mmap(NULL, 2 * UNIT, BOTH, ANONYMOUS, -1, 0), 1L * UNIT);
}

SITE void site_zero(void)
{
    EXPECT(mmap(NULL, 4 * UNIT, BOTH, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0) != MAP_FAILED);
}

SITE void site_break(void)
{
    char *start = sbrk(5 * UNIT);
    EXPECT(sbrk(-UNIT) == start + 5 * UNIT);
    EXPECT(brk(start + 6 * UNIT) == 0);
}

/* More separate pieces than the first table of regions holds. */
SITE void site_striped(void)
{
    char *start = mmap(NULL, 1000 * UNIT, PROT_NONE, ANONYMOUS, -1, 0);
    for (size_t unit = 0; unit < 1000; unit += 2)
        EXPECT(mprotect(start + unit * UNIT, UNIT, BOTH) == 0);
    EXPECT(mprotect(start, 900 * UNIT, PROT_NONE) == 0);
}

/* A guard page in a block of malloc's is none of the program's mappings. */
SITE void site_guard(void)
{
    void *block = aligned_alloc(UNIT, 100 * UNIT);
    EXPECT(mprotect(block, UNIT, PROT_NONE) == 0 && mprotect(block, UNIT, BOTH) == 0);
}

SITE void site_file(void)
{
    const int file = memfd_create("pixels", 0);
    EXPECT(ftruncate(file, 7 * UNIT) == 0);
    munmap(mmap(NULL, 7 * UNIT, BOTH, MAP_SHARED, file, 0), 7 * UNIT);
    /* The offset is the one argument that `syscall` takes on the stack. */
    EXPECT(pwrite(file, "x", 1, UNIT) == 1);
    const char *part = (char *)syscall(SYS_mmap, 0L, 2L * UNIT, BOTH, MAP_SHARED, file, 1L * UNIT);
    EXPECT(part != MAP_FAILED && *part == 'x');
}

SITE void site_segment(void)
{
    const int id = shmget(IPC_PRIVATE, 3 * UNIT, 0600);
    KEEP(shmat(id, NULL, 0));
    void *second = shmat(id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    EXPECT(shmdt(second) == 0);
}

int main(void)
{
    site_raw();
    site_zero();
    site_break();
    site_striped();
    site_guard();
    site_file();
    site_segment();
    return 0;
}
