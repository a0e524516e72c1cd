/* mimalloc_texts: mimalloc has its own strdup and realpath, which call no malloc. */
#include <limits.h>
#include <string.h>

#include "case.h"

SITE void site_texts(void)
{
    char buffer[PATH_MAX];
    free(strdup("four"));
    KEEP(strndup("three", 3));
    KEEP(realpath("/", NULL));
    EXPECT(realpath("/", buffer) == buffer);
}

int main(void)
{
    site_texts();
    return 0;
}
