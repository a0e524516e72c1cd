/* Takes each --set to the plugins and reports that it is meant for. */
#ifndef CORE_SESSION_OVERRIDES_H
#define CORE_SESSION_OVERRIDES_H

#include "session/plugin_set.h"

/* KEY=VALUE is for every report and exporter that has the option; OWNER.KEY=VALUE for the plugin or
 * report of that name. */
bool override_apply(const plugin_set *plugins, script *reports, const char *text,
                    yprof_error *error);

#endif
