/* What the tests of snapshots share. */
#ifndef TESTS_SNAPSHOTS_COMMANDS_H
#define TESTS_SNAPSHOTS_COMMANDS_H

#include <unistd.h>

#include "recording/commands.h"

#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "

/* Copies yprof and the programs to where that user can run them. */
#define COPY_FOR_NOBODY                                                                            \
    "mkdir -p copy/bin; cp -rL \"$BUILD\"/{lib,share} copy; "                                      \
    "cp \"$BUILD/bin/yprof\" \"$PROGRAMS\"/{ending,standing} copy/bin; chmod -R a+rwX .; "

static inline void require_root(void)
{
    if (geteuid() != 0) {
        fputs("skipped: only root can act as another user\n", stderr);
        cr_skip_test("only root can act as another user");
    }
}

/* Of each row: its reason, and why it has no reach. */
static inline const char *snapshot_rows(void)
{
    return query("local lines = {} for row in trace.snapshots:rows() do "
                 "lines[#lines + 1] = row.reason .. \": \" .. (row.no_reach or \"measured\") end "
                 "return table.concat(lines, \"; \")");
}

static inline int64_t lost_bytes(void)
{
    return query_int("trace.allocs:where{reach = \"lost\"}:sum(\"bytes\") + "
                     "trace.allocs:where{reach = \"indirect\"}:sum(\"bytes\")");
}

#endif
