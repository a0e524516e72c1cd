/* Runs a session's reports and exporters on the last commit of its store. */
#ifndef CORE_SESSION_REPORTING_H
#define CORE_SESSION_REPORTING_H

#include "session/session.h"

/* Whether every output can be written, without harm to an input or another output. */
bool reporting_check(const session *self, yprof_error *error);

/* Any one thread. Says what went wrong, and returns a status. Exporters run only in the `last`
 * round. */
int reporting_run(const session *self, bool last);

#endif
