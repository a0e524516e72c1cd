/*
 * sigkill_self: the process is ended by SIGKILL straight after its largest
 * allocations, as the out-of-memory killer would end it.
 *
 * Right answer (exit status 137):
 *   site_early: allocations 2000, bytes allocated 274000, leaked bytes 0
 *   site_last: allocations 7, bytes allocated 7340081, leaked bytes 7340081
 */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "before_crash.h"

int main(void)
{
    site_early();
    site_last();
    kill(getpid(), SIGKILL);
    return 2;
}
