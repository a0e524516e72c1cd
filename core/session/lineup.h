/* The plugins of a session: those that its plan names, and those that it implies. */
#ifndef CORE_SESSION_LINEUP_H
#define CORE_SESSION_LINEUP_H

#include "plugins/instance.h"
#include "session/plan.h"

typedef struct lineup {
    YPROF_ARRAY(instance *) members;
    instance *store;
    bool temporary; /* the plan names no store */
    bool unread;    /* it is temporary, and no report or exporter needs it: it is never created */
} lineup;

/* Each member that is used in one of `wanted` roles. */
#define EACH_MEMBER(member, from, wanted)                                                          \
    for (instance *member = lineup_next(from, NULL, wanted); member;                               \
         member = lineup_next(from, member, wanted))

instance *lineup_next(const lineup *self, const instance *after, unsigned wanted);

/* Loads the plugins, sets their options and the reports', and checks that they fit together. */
bool lineup_assemble(lineup *self, const plan *planned, yprof_error *error);
void lineup_release(lineup *self);

/* Its `path` option, or NULL. */
const char *member_path(const instance *member);

#endif
