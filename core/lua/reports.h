/* Runs a script's reports, and presents their sections as report sinks take them. */
#ifndef CORE_LUA_REPORTS_H
#define CORE_LUA_REPORTS_H

#include "lua/script.h"
#include "query/query.h"

/* Its texts and queries belong to Lua objects, which stay on the script's stack. */
typedef struct report_set {
    YPROF_ARRAY(const yprof_report *) list;
} report_set;

/* Takes the reference to `data`, which then lives until reports_release. A report that fails is
 * left out: its error is said, and the result is false. */
bool reports_run(report_set *self, script *from, dataset *data, bool interactive);
void reports_release(report_set *self, script *from);

#endif
