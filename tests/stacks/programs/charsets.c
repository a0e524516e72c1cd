/* libc loads a module for each character set, and unloads it without dlclose. */
#include <iconv.h>
#include <stddef.h>

int main(void)
{
    static const char *const sets[] = {"UTF-16", "UTF-32", "UNICODE", "UTF-7", "KOI8-R", "CP1251"};
    for (size_t i = 0; i < 10 * (sizeof sets / sizeof *sets); i++)
        if (iconv_close(iconv_open(sets[i % (sizeof sets / sizeof *sets)], "UTF-8")) != 0)
            return 1;
    return 0;
}
