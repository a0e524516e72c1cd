/* pairs malloc|new COUNT: allocates a small block and frees it, COUNT times. */
#include <cstdlib>
#include <cstring>

static void *volatile block;

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const bool with_new = strcmp(argv[1], "new") == 0;
    for (long left = strtol(argv[2], nullptr, 10); left > 0; left--) {
        if (with_new) {
            block = operator new(24);
            operator delete(block);
        } else {
            block = malloc(24);
            free(block);
        }
    }
    return 0;
}
