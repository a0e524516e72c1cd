/* A program may forbid itself system calls, on pain of death. From then on the runtime makes only
 * those that are left, in any thread. */
#ifndef CORE_RUNTIME_SANDBOX_H
#define CORE_RUNTIME_SANDBOX_H

#include <stdatomic.h>
#include <yprof/hooks.h>

#include "protocol/seccomp.h"

/* CALLS_ flags. A fork keeps them, as it does the filters. */
extern __attribute__((visibility("hidden"))) atomic_uint forbidden_calls;

static inline bool sandbox_allows(uint32_t calls)
{
    return !(forbidden_calls & calls);
}

/* As yprof_runtime.begin_sampling. */
bool sandbox_begin_sampling(void (*stop)(bool handlers_can_return));

/* A filter outlasts exec, and the new program's runtime would not know of it. */
bool sandbox_allows_new_runtime(void);

/* Call these before the program's own call, and pass the result to sandbox_cancel if that fails. */
uint32_t sandbox_before_seccomp(unsigned long operation, const void *program);
uint32_t sandbox_before_prctl(int option, unsigned long first, const void *second);
void sandbox_cancel(uint32_t newly_forbidden);

/* The functions that install a filter, as hooks on the definitions that they interpose. */
yprof_hook prctl_hook(void);
yprof_hook syscall_hook(void);

#endif
