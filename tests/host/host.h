/* What the suites of the host and the SDK share. */
#ifndef TESTS_HOST_HOST_H
#define TESTS_HOST_HOST_H

#include <unistd.h>

#include "support/shell.h"

#define BLOCKS "\"$PROGRAMS/known_blocks\""
#define PRELUDE "local yp = require 'yprof'\n"

#define assert_missing(path) cr_assert(access(path, F_OK) != 0, "%s exists", path)

/* Records a.yprof: 10 freed blocks of 100 bytes, and one of 5000 that leaks. */
static inline void record_sample(void)
{
    shell_ok("yprof record -q -o a.yprof -- " BLOCKS " 10 && rm ended");
}

/* The command ends with this status and one message that has `cause`, and starts no program. */
static inline void assert_refused(const char *command, int status, const char *cause)
{
    const outcome result = shell("%s", command);
    cr_assert(result.status == status, "status %d from %s\n%s", result.status, command, result.err);
    assert_contains(result.err, cause);
    cr_assert(strncmp(result.err, "yprof: ", 7) == 0 && !strstr(result.err, "\nyprof: "),
              "not one message:\n%s", result.err);
    cr_assert_str_empty(result.out);
    assert_missing("ended");
}

#endif
