/* Lists one of its two leaks for LeakSanitizer. */
#include "heap_cases/case.h"

#ifdef IN_VARIABLE
const char *suppressions = "leak:site_known\n";
#else
#define suppressions "leak:site_known\n"
#endif

const char *__lsan_default_suppressions(void)
{
    return suppressions;
}

LEAKING_SITE(site_known, 7001)
LEAKING_SITE(site_new, 211)

int main(void)
{
    site_known();
    site_new();
    return 0;
}
