#include "host/host.h"

#define IMPORT "yprof import -q -f -o a.yprof --source \"$PROGRAMS/long_source.so\" none "

static int64_t ask(const char *expression)
{
    return shell_int("yprof query a.yprof '%s'", expression);
}

/* Returns how many threads the host gained on the way. */
static int64_t check_import(const char *prefix)
{
    shell_ok("%s " IMPORT, prefix);
    assert_int(ask("trace:heap(\"usual\"):count()"), 570000);
    assert_int(ask("trace:heap(\"rare\"):where{leaked = true}:sum(\"bytes\")"), 150000);
    assert_int(ask("trace:heap(\"usual\"):where{site = \"name570\", type = \"name570\"}:count()"),
               29000);
    assert_int(ask("trace.progress:sum(\"counted\")"),
               1000 * ask("trace.progress:where{counted = {}}:sum(\"step\")"));
    assert_int(ask("trace.progress:where{counted = {}}:count()"), 12);
    return ask("trace.progress:max(\"threads\") - trace.progress:min(\"threads\")");
}

Test(imports, a_long_one_is_the_same_on_any_number_of_threads)
{
    assert_int(
        check_import("taskset -c $(grep -Po 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status)"),
        0);
    assert_int(check_import(""), shell_int("nproc") > 1 ? 2 : 0);
}

Test(imports, a_failure_keeps_every_event_before_it)
{
    const outcome result = shell(IMPORT "--set long_source.fail_at=446");
    cr_assert(result.status != 0);
    assert_contains(result.err, "it fails here");
    assert_int(ask("trace:heap(\"usual\"):count() + trace:heap(\"rare\"):count()"), 446000);
}
