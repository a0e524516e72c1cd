/* Finds plugins, loads them and checks their entries. */
#ifndef CORE_PLUGINS_LOADER_H
#define CORE_PLUGINS_LOADER_H

#include <yprof/plugin.h>

#include "base/string_list.h"

typedef enum role {
    ROLE_SOURCE = 1,
    ROLE_BATCH_SINK = 2,
    ROLE_STORE = 4,
    ROLE_REPORT_SINK = 8,
    ROLE_EXPORTER = 16,
    ROLE_ANY = 31,
} role;

/* A plugin's structs at the host's own sizes: what the plugin's lack is zero. The library stays
 * loaded for good, since it may have left threads or exit handlers. */
typedef struct plugin {
    char *path; /* absolute; release with free() */
    unsigned roles;
    yprof_plugin entry;
    yprof_source source;
    yprof_sink sink;
    yprof_store store;
    yprof_report_sink report_sink;
    yprof_exporter exporter;
} plugin;

/* `name` is a plugin's name or its file, and it must have one of the `wanted` roles. */
bool plugin_load(plugin *self, const char *name, unsigned wanted, yprof_error *error);

bool plugin_is_installed(const char *name);

/* The names of the installed plugins and of those in YPROF_PATH, whether they load or not. A
 * libNAME.so is left out: it is a library to inject, whose constructors must not run here. */
string_list plugin_candidates(void);

/* Such as "report sink, exporter". Release with free(). */
char *role_names(unsigned roles, const char *between);

#endif
