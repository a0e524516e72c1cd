/* ticker COUNT: every millisecond or so, leaks one block and churns others. It keeps the number of
 * ticks so far in the file "ticks", ends early if there is a file "stop", and then makes "done". */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define KEEP(p) __asm__ volatile("" : : "r"(p) : "memory")

__attribute__((noinline)) static void tick_leak(void)
{
    KEEP(malloc(1001)); /* NOLINT(clang-analyzer-unix.Malloc) */
}

int main(int argc, char **argv)
{
    const int ticks = open("ticks", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    const long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long tick = 1; tick <= count && access("stop", F_OK) != 0; tick++) {
        tick_leak();
        for (int i = 0; i < 200; i++) {
            void *block = malloc((size_t)random() % 5000);
            KEEP(block);
            free(block);
        }
        char text[24];
        if (pwrite(ticks, text, (size_t)snprintf(text, sizeof text, "%ld", tick), 0) < 0)
            return 2;
        usleep(1000);
    }
    return creat("done", 0600) < 0;
}
