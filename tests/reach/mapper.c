/* Keeps a block in each of two mappings that one function makes, and exits at once. The pointers
 * reach past the length that it asks for. */
#include <stdlib.h>
#include <sys/mman.h>

int main(void)
{
    enum { ACCESS = PROT_READ | PROT_WRITE, FLAGS = MAP_PRIVATE | MAP_ANONYMOUS };
    void *volatile *first = mmap(NULL, 1, ACCESS, FLAGS, -1, 0);
    void *volatile *second = mmap(NULL, 1, ACCESS, FLAGS, -1, 0);
    *first = malloc(1000);
    *second = malloc(1000);
    return 0;
}
