/* Times the driver's calls that may hold the program up. */
#ifndef VULKAN_LAYER_WAITS_H
#define VULKAN_LAYER_WAITS_H

#include "layer.h"

typedef struct timed_call {
    const char *name, *kind;
    const void *caller;
    int64_t start;
} timed_call;

timed_call wait_begin(const char *name, const char *kind, const void *caller);
void wait_end(const timed_call *self);

/* The result of a device's call, which is a wait of this kind. Use it in the hook itself. */
#define WAIT_FOR(owner, name, kind, arguments)                                                     \
    ({                                                                                             \
        const timed_call timed = wait_begin("vk" #name, kind, YPROF_CALLER);                       \
        const VkResult timed_result = (owner)->next.name arguments;                                \
        wait_end(&timed);                                                                          \
        timed_result;                                                                              \
    })

#endif
