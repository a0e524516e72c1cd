/* Tells the host how images and processes end. */
#ifndef RUNTIME_LIFETIME_H
#define RUNTIME_LIFETIME_H

#include "image.h"

/* Stamps how the image is about to end; FAREWELL_NONE takes that back. */
void bid_farewell(process_image *image, farewell kind);

/* `pid` is 0 where the C library keeps it to itself. */
void report_reaped(pid_t pid, int status);

#endif
