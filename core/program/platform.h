/* Tells whether the kernel has what recording needs. */
#ifndef CORE_PROGRAM_PLATFORM_H
#define CORE_PROGRAM_PLATFORM_H

#include <yprof/error.h>

bool check_platform(yprof_error *error);

#endif
