/* Records a command and reads its stacks back, as frames.lua writes them. */
#ifndef TESTS_STACKS_FRAMES_H
#define TESTS_STACKS_FRAMES_H

#include "support/shell.h"

#include <fnmatch.h>

#define FIXTURES "\"$SOURCE\"/tests/stacks/programs"

/* Records into t.yprof, with no debuginfod server. Returns the command's standard output. */
const char *record(const char *options, const char *command);
/* The same, while libgcc checks every stack. */
const char *record_checked(const char *command);

const char *stacks_of(int bytes);
const char *places_of(int bytes);

/* There is one stack, and the shell pattern matches its line. */
#define assert_stack(text, pattern)                                                                \
    do {                                                                                           \
        const char *const lines = (text);                                                          \
        cr_assert(fnmatch(pattern "\n1\n", lines, 0) == 0, "expected %s, not:\n%.2000s", pattern,  \
                  lines);                                                                          \
    } while (0)

#endif
