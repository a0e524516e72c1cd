/* locale_first: the very first allocation is made while the C library holds its locale lock, by a
 * library's constructor. GnuTLS's p11-kit does this. */
#include <dlfcn.h>
#include <locale.h>

#include "case.h"

void site_after_locale(void);

#ifdef LIBRARY

__attribute__((constructor)) static void make_locale(void)
{
    KEEP(newlocale(LC_ALL_MASK, "POSIX", NULL));
}

LEAKING_SITE(site_after_locale, 4177)

#else

int main(void)
{
    EXPECT(!dlerror());
    EXPECT(setlocale(LC_ALL, "C"));
    site_after_locale();
    return 0;
}

#endif
