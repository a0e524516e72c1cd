/* What the tests of the `cpu` source share. */
#ifndef TESTS_CPU_COMMANDS_H
#define TESTS_CPU_COMMANDS_H

#include "attach/commands.h"

#define BUSY "\"$PROGRAMS/busy\" "
#define SIGNAL_USER "\"$PROGRAMS/signal_user\" "
#define RECORD_CPU RECORD "--source cpu "

#define assert_between(actual, low, high)                                                          \
    do {                                                                                           \
        const long long between = (long long)(actual);                                             \
        cr_assert(between >= (low) && between <= (high), "%s is %lld, not %d to %d", #actual,      \
                  between, (int)(low), (int)(high));                                               \
    } while (0)

/* The CPU time of the samples that these verbs choose. */
static inline int64_t milliseconds(const char *verbs)
{
    return shell_int("yprof query t.yprof 'trace.cpu:%s:sum(\"duration\") // 1000000'", verbs);
}

#endif
