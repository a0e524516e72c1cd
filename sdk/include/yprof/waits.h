/* Lets a library inside the program add its own calls to the table `waits`, as the Vulkan layer
 * does for the driver's. The `waits` source keeps those that last past its threshold. */
#ifndef YPROF_WAITS_H
#define YPROF_WAITS_H

#include <yprof/runtime.h>

#define YPROF_WAITS_SYMBOL "yprof_waits_1"

typedef struct yprof_waits {
    size_t size;
    /* Call these around the call, both with YPROF_CALLER of the same function. All the time between
     * them is one wait, whether the thread sleeps or runs, and no wait inside it is recorded. The
     * texts must last until `end`, and are cut at 47 and 15 bytes. Both keep errno, and do nothing
     * between yprof_runtime.begin_own and end_own. */
    void (*begin)(const char *call, const char *kind, const void *caller);
    void (*end)(const void *caller);
} yprof_waits;

/* NULL if the program runs without the `waits` source. Look it up once. */
static inline const yprof_waits *yprof_waits_find(void)
{
    void *const global_scope = NULL;
    return (const yprof_waits *)dlsym(global_scope, YPROF_WAITS_SYMBOL);
}

#endif
