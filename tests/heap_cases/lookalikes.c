/* lookalikes: static functions that only have an allocator's names. */
#include <string.h>

void *calloc(size_t count, size_t size);
static void *volatile kept;

__attribute__((noinline, used)) static void *malloc(const char *text)
{
    return kept = strdup(text);
}

__attribute__((noinline, used)) static void free(void *block)
{
    kept = strchr(block, 'x');
}

__attribute__((noinline)) void site_lookalike(void)
{
    free(malloc("text"));
    kept = calloc(1, 100);
}

int main(void)
{
    site_lookalike();
    return 0;
}
