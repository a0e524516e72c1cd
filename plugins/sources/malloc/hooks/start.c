#include <stdlib.h>

#include "../settings.h"
#include "sampler.h"

hook_state hooks;

__attribute__((weak)) size_t __sanitizer_get_allocated_size(const void *block);

bool has_sanitizer(void)
{
    return __sanitizer_get_allocated_size;
}

bool hooks_start(const yprof_runtime *runtime)
{
    hooks.runtime = *runtime;
    if (has_sanitizer()) {
        runtime->refuse(
            "is built with a sanitizer, which replaces the allocator; build it without");
        return false;
    }
    const char *sample = runtime->setting(SETTING_SAMPLE);
    if (!sampler_start(sample ? strtoull(sample, NULL, 10) : 0, runtime->setting(SETTING_SEED))) {
        runtime->refuse("has no memory left for sampling");
        return false;
    }
    hooks.heap = runtime->setting(SETTING_ON) ? runtime->heap(HEAP_MALLOC, 0) : 0;
    hooks.mmap_heap =
        runtime->setting(SETTING_MMAP) ? runtime->heap(HEAP_MMAP, YPROF_HEAP_RANGES) : 0;
    return true;
}
