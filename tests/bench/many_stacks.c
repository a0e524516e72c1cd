/* many_stacks COUNT: allocates once from each of COUNT distinct stacks. A tenth of the blocks stay
 * for a while, and a hundredth for good. */
#include <stdlib.h>

enum { KEPT = 100000 };

static void *descend(unsigned long path);

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it leaks on purpose */
#define BRANCH(name)                                                                               \
    __attribute__((noinline)) static void *name(unsigned long path)                                \
    {                                                                                              \
        void *block = descend(path / 4);                                                           \
        __asm__ volatile("# " #name : "+r"(block));                                                \
        return block;                                                                              \
    }

BRANCH(parse)
BRANCH(check)
BRANCH(lower)
BRANCH(emit)

/* Each number spells its own path. */
__attribute__((always_inline)) static inline void *descend(unsigned long path)
{
    static void *(*const branches[])(unsigned long) = {parse, check, lower, emit};
    return path ? branches[path % 4](path) : malloc(16 + random() % 200);
}

int main(int argc, char **argv)
{
    static void *kept[KEPT];
    const unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    for (unsigned long i = 0; i < count; i++) {
        void *block = descend(i);
        if (i % 100 == 0)
            continue;
        if (i % 10 == 0) {
            void *older = kept[i / 10 % KEPT];
            kept[i / 10 % KEPT] = block;
            block = older;
        }
        free(block);
    }
    return 0;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
