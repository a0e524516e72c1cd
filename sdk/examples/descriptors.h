/* What libdescriptors.c, inside the program, sends to descriptors.c, inside the host. */
#ifndef DESCRIPTORS_H
#define DESCRIPTORS_H

#include <stdint.h>

#define DESCRIPTORS_CHANNEL "descriptors"

typedef struct descriptor_event {
    int32_t fd;
    uint32_t opened; /* 0 if it was closed */
    char name[256];  /* it ends with the record, and has no NUL */
} descriptor_event;

#endif
