/* Pieces of shell commands that the recording tests share. */
#ifndef TESTS_RECORDING_COMMANDS_H
#define TESTS_RECORDING_COMMANDS_H

#include "heap_cases/sites.h"

#define RECORD "yprof record -q --force -o t.yprof "

/* Records a program in the background until it has printed its pid. Then $host and $pid are set,
 * descriptor 7 is its input and 8 its output. */
#define START(options, program)                                                                    \
    "mkfifo in out; " RECORD options " -- \"$PROGRAMS/" program "\" <in >out & host=$!; "          \
    "exec 7>in 8<out; read -t 60 -u 8 pid; "

static inline const char *query(const char *expression)
{
    return shell_ok("yprof query t.yprof '%s'", expression);
}

static inline int64_t query_int(const char *expression)
{
    return shell_int("yprof query t.yprof '%s'", expression);
}

static inline void assert_complete(void)
{
    cr_assert_str_eq(query("trace:info().reasons[1] or trace:info().complete"), "true\n");
}

static inline void assert_incomplete(const char *reason)
{
    cr_assert_str_eq(query("trace:info().complete"), "false\n");
    assert_contains(query("table.concat(trace:info().reasons, \"; \")"), reason);
}

static inline void require_pid_namespaces(void)
{
    if (shell("unshare -Urpf true").status != 0) {
        fputs("skipped: cannot make a pid namespace\n", stderr);
        cr_skip_test("cannot make a pid namespace");
    }
}

#endif
