/* wrapped_malloc: the executable defines malloc and free, but only to pass them on. */
#include "case.h"

void *__libc_malloc(size_t size);
void __libc_free(void *block);

void *malloc(size_t size)
{
    return __libc_malloc(size);
}

void free(void *block)
{
    __libc_free(block);
}

SITE void site_wrapped(void)
{
    churn(10, 100);
    KEEP(malloc(5107));
}

int main(void)
{
    site_wrapped();
    return 0;
}
