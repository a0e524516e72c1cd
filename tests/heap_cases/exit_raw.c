/*
 * exit_raw: the process ends with _exit, so no exit handler or destructor
 * runs.
 *
 * Right answer (exit status 7):
 *   site_early: allocations 2000, bytes allocated 274000, leaked bytes 0
 *   site_last: allocations 7, bytes allocated 7340081, leaked bytes 7340081
 */
#include <stdlib.h>
#include <unistd.h>

#include "before_crash.h"

int main(void)
{
    site_early();
    site_last();
    _exit(7);
}
