/* Runs a script's reports, and presents their sections as report sinks take them. */
#ifndef CORE_LUA_REPORTS_H
#define CORE_LUA_REPORTS_H

#include "lua/script.h"
#include "query/query.h"

/* Its texts and queries belong to Lua objects, which stay on the script's stack. */
typedef struct report_set {
    YPROF_ARRAY(const yprof_report *) list;
    string_list errors; /* of the reports that failed, which `list` leaves out */
} report_set;

/* Takes over the reference to `data`. */
void reports_run(report_set *self, script *from, dataset *data, bool interactive);
void reports_release(report_set *self, script *from);

#endif
