/* Linked into every suite: prints a line for each test that did not run. tools/test collects them.
 */
#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <criterion/options.h>
#include <stdio.h>

ReportHook(POST_ALL)(struct criterion_global_stats *all)
{
    for (const struct criterion_suite_stats *suite = all->suites; suite; suite = suite->next) {
        for (const struct criterion_test_stats *test = suite->tests; test; test = test->next) {
            /* A filter disables the tests that it does not match. */
            const bool filtered = criterion_options.pattern && !test->message;
            if (test->test_status == CR_STATUS_SKIPPED && !filtered)
                fprintf(stderr, "skipped: %s/%s: %s\n", suite->suite->name, test->test->name,
                        test->message ? test->message : "no reason given");
        }
    }
}
