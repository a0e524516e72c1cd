/* `yprof symbolize`: gives a store the names that its recording lacked. */
#ifndef CORE_SESSION_SYMBOLIZE_STORE_H
#define CORE_SESSION_SYMBOLIZE_STORE_H

#include "base/string_list.h"

typedef struct symbolize_request {
    const char *path;
    const char *store_plugin;
    const string_list *debug_folders;
    const char *root; /* may be NULL */
    bool system_debug_info;
} symbolize_request;

/* Says what it found on standard output. The store is replaced only by a whole new one. */
bool symbolize_store(const symbolize_request *request, yprof_error *error);

#endif
