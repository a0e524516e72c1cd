/* hidden_allocator: a plugin has an allocator inside it, which its constructor already uses. The
 * names that it has there may start with a PREFIX. */
#include "case.h"

#define JOIN(prefix, name) prefix##name
#define WITH_PREFIX(prefix, name) JOIN(prefix, name)
#define OWN(name) WITH_PREFIX(PREFIX, name)

void *OWN(malloc)(size_t size);
void *OWN(realloc)(void *block, size_t size);
void OWN(free)(void *block);

__attribute__((constructor)) SITE void site_constructor(void)
{
    KEEP(OWN(malloc)(5153));
}

SITE void site_plugin(void)
{
    OWN(free)(OWN(malloc)(100));
    KEEP(OWN(realloc)(OWN(malloc)(200), 50000));
}

void run(void)
{
    site_plugin();
}
