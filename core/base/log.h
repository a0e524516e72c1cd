/* The host's messages to the user. */
#ifndef CORE_BASE_LOG_H
#define CORE_BASE_LOG_H

#include <yprof/error.h>

/* Writes "yprof: ..." and a newline to standard error, without control characters. A message
 * that something has run out gets the value of the limit on it. */
YPROF_PRINTF(1) void log_message(const char *format, ...);

#endif
