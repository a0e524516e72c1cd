/* Questions to the store t.yprof in the test's scratch folder. */
#ifndef TESTS_SUPPORT_STORED_H
#define TESTS_SUPPORT_STORED_H

#include "support/shell.h"

/* The Lua expressions hold no single quote. */
#define stored_int(expression) shell_int("yprof query t.yprof '%s'", expression)

/* `expected` is CSV without its header. */
#define assert_rows(expression, expected)                                                          \
    do {                                                                                           \
        const char *const stored_rows = strchr(                                                    \
            shell_ok("yprof query t.yprof '%s' --format csv | tr -d '\\r'", expression), '\n');    \
        cr_assert(stored_rows &&strcmp(stored_rows + 1, expected) == 0, "%s gives:%s", expression, \
                  stored_rows ? stored_rows : " an error");                                        \
    } while (0)

#define stored_report(arguments) shell_json("yprof report %s t.yprof --format json", arguments)

#endif
