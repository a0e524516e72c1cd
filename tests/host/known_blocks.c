/* known_blocks COUNT [GATE]: makes COUNT blocks of 100 bytes and frees them, then leaks one of 5000
 * through a wrapper. With a GATE, it then creates the file "ready" and waits until that one exists.
 * Its last act is to create "ended". */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile block;

__attribute__((noinline)) static void take_memory(size_t size)
{
    block = malloc(size);
}

__attribute__((noinline)) static void churn(long count)
{
    for (long i = 0; i < count; i++) {
        block = malloc(100);
        free(block);
    }
}

int main(int count, char **words)
{
    churn(count > 1 ? strtol(words[1], NULL, 10) : 0);
    take_memory(5000);
    if (count > 2) {
        close(creat("ready", 0600));
        for (int tries = 0; tries < 3000 && access(words[2], F_OK) != 0; tries++)
            usleep(10000);
    }
    close(creat("ended", 0600));
    return 0;
}
