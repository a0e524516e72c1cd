/* Names code locations on a thread of its own. The calls come from the loop thread. */
#ifndef CORE_SYMBOLS_RESOLVER_H
#define CORE_SYMBOLS_RESOLVER_H

#include "trace/names.h"

typedef struct resolver resolver;

typedef struct resolver_options {
    /* Also read the separate debug files of system libraries, which is slow, and wait for every
     * download. */
    bool system_debug_info;
} resolver_options;

resolver *resolver_new(yprof_names *names, const resolver_options *options);
/* Close the address spaces first. */
void resolver_free(resolver *self);

#define RESOLVER_FOREVER INT64_MAX

/* Waits at most `timeout` nanoseconds for the remaining locations, and describes in `names` those
 * that are resolved. Returns whether nothing is left to wait for. */
bool resolver_collect(resolver *self, int64_t timeout);
/* Leaves the remaining locations unnamed; nothing waits for them after this. */
void resolver_cancel(resolver *self);

#endif
