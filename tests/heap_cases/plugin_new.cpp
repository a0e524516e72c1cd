/* plugin_new: a C program opens a plugin that has its own operator new, and needs it to be called.
 */
#include "case.h"

enum { HEADER = 16 };
static volatile int live;

OPAQUE void *operator new(size_t size)
{
    live++;
    return static_cast<char *>(malloc(size + HEADER)) + HEADER;
}

OPAQUE void operator delete(void *block) noexcept
{
    free(static_cast<char *>(block) - HEADER);
}

SITE void site_plugin()
{
    KEEP(new int[250]);
    KEEP(new int);
    EXPECT(live == 2);
}

extern "C" void run()
{
    site_plugin();
}
