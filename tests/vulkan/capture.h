#ifndef TESTS_VULKAN_CAPTURE_H
#define TESTS_VULKAN_CAPTURE_H

#include <stdint.h>

enum { RENDER, DISPATCH, TRANSFER, KINDS };

typedef struct pass_counts {
    int64_t of[KINDS];
} pass_counts;

/* The passes that were submitted, from the JSON lines of gfxrecon-convert. */
pass_counts count_captured_passes(const char *path);

#endif
