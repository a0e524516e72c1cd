#ifndef TESTS_SDK_PLUGINS_COMMON_H
#define TESTS_SDK_PLUGINS_COMMON_H

#include <yprof/plugin.h>

/* For a state whose first member is the host. */
static inline bool keep_host(void *state, const yprof_host *host, yprof_error *error)
{
    (void)error;
    *(const yprof_host **)state = host;
    return true;
}

#define ENTRY(plugin_name, state, ...)                                                             \
    YPROF_EXPORT const yprof_plugin yprof_entry = {.abi = YPROF_ABI,                               \
                                                   .size = sizeof(yprof_plugin),                   \
                                                   .name = plugin_name,                            \
                                                   .state_size = sizeof(state),                    \
                                                   __VA_ARGS__}

#endif
