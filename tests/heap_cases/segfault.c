/* segfault: the process dies of SIGSEGV straight after its last allocation. */
#include "case.h"

LEAKING_SITE(site_last, 5003)

int main(void)
{
    static int *volatile nowhere;
    site_last();
    return *nowhere;
}
