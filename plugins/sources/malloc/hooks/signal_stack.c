#include "signal_stack.h"

#include <signal.h>

static THREAD_LOCAL stack_t signal_stack;

/* It asks again, since the call may have written the old stack over its argument. */
word hook_sigaltstack(PARAMETERS)
{
    const word result = call_original(ARGUMENTS);
    if (a && (int)result == 0)
        call_original(hooked, 0, (word)&signal_stack, c, d, e, f);
    return result;
}
