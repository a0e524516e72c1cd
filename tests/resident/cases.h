/* Runs resident_cases.c. */
#ifndef TESTS_RESIDENT_CASES_H
#define TESTS_RESIDENT_CASES_H

#include "support/shell.h"

#define CASES "\"$PROGRAMS/resident_cases\""
#define MIB (INT64_C(1) << 20)

/* Records a case as t.yprof, after these variables and with these flags. */
static inline void record_case(const char *variables, const char *flags, const char *arguments)
{
    shell_ok("yprof record -q -f -o t.yprof %s -- env %s " CASES " %s", flags, variables,
             arguments);
}

static inline json_t *report(const char *name, const char *flags)
{
    return shell_json("yprof report %s t.yprof --format json %s", name, flags);
}

#define assert_mib(bytes, low, high)                                                               \
    do {                                                                                           \
        const double mib = (double)(bytes) / MIB;                                                  \
        cr_assert(mib >= (low) && mib <= (high), "%s is %.2f MiB", #bytes, mib);                   \
    } while (0)

#endif
