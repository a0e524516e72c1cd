/* Tells the host how images and processes end. */
#ifndef CORE_RUNTIME_LIFETIME_H
#define CORE_RUNTIME_LIFETIME_H

#include "runtime/image.h"

/* Stamps how the image is about to end; FAREWELL_NONE takes that back. */
void bid_farewell(process_image *image, farewell kind);

/* `pid` is 0 where the C library keeps it to itself. */
void report_reaped(pid_t pid, int status);

#endif
