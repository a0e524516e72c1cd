/* Often only the kernel knows where a thread's alternate signal stack is. This hook keeps the
 * address in the thread's TLS, so that a snapshot does not take the block for lost. */
#ifndef MALLOC_SIGNAL_STACK_H
#define MALLOC_SIGNAL_STACK_H

#include "hooks.h"

hook_fn hook_sigaltstack;

#endif
