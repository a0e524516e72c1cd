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

/* Waits at most `timeout` nanoseconds, and returns whether every location is resolved. */
bool resolver_wait(resolver *self, int64_t timeout);
/* Leaves the remaining locations unnamed; nothing waits for them after this. */
void resolver_cancel(resolver *self);

/* Describes in `names` the locations resolved so far or, with `wait`, all of them. */
void resolver_collect(resolver *self, bool wait);

#endif
