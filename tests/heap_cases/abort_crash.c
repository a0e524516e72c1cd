/*
 * abort_crash: the process ends with abort straight after its last allocation.
 *
 * Right answer (exit status 134):
 *   site_early: allocations 2000, bytes allocated 274000, leaked bytes 0
 *   site_last: allocations 7, bytes allocated 7340081, leaked bytes 7340081
 */
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "before_crash.h"

int main(void)
{
    site_early();
    site_last();
    struct rlimit no_core = {0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    abort();
}
