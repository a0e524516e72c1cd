#include "frames.h"

static int64_t query(const char *expression)
{
    return shell_int("yprof query t.yprof '%s'", expression);
}

static int64_t depth_of(int bytes)
{
    return shell_int("yprof query t.yprof '#trace.allocs:where{bytes=%d}:at(1).stack'", bytes);
}

static int64_t truncated_blocks(void)
{
    return query("trace.allocs:through(\"[truncated]\"):count()");
}

/* The check inside the program compares addresses; this also compares what reaches the trace. */
static void assert_paths_agree(const char *command)
{
    record("--set malloc.unwinder=slow", command);
    shell_ok("yprof export folded t.yprof --weight allocations | sort > slow");
    record("", command);
    shell_ok("yprof export folded t.yprof --weight allocations | sort | cmp - slow");
    record_checked(command);
    shell_ok("yprof export folded t.yprof --weight allocations | sort | cmp - slow");
    assert_int(truncated_blocks(), 0);
}

Test(unwinding, exceptions)
{
    assert_paths_agree("$PROGRAMS/stacks_exceptions");
    assert_contains(stacks_of(4001), "main;descend;descend;descend;guard::~guard\n");
}

Test(unwinding, stale_frames)
{
    assert_paths_agree("$PROGRAMS/stale_frames");
    assert_int(query("trace.allocs:through(\"site_padded\"):count()"), 64);
}

/* libgcc takes microseconds a stack, so the long workloads get a part of their input. */
Test(unwinding, real_programs)
{
    static const char *const commands[][2] = {
        {"lua5.4", "lua5.4 -e 'local function t(d) return d > 0 and {t(d - 1), t(d - 1)} end "
                   "for i = 1, 9 do pcall(function() error(t(11)) end) end'"},
        {"sqlite3", "sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i + 1 "
                    "from n where i < 9000) select count(distinct upper(hex(i))) from n'"},
        {"python3", "env PYTHONMALLOC=malloc /usr/bin/python3 -S -c 'import argparse, json, ssl'"},
        {"g++", "g++ -O1 -S -o /dev/null " FIXTURES "/qualified.cpp"},
        {"clang-format", "clang-format " FIXTURES "/*.c " FIXTURES "/*.cpp"},
    };
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        require_command(commands[i][0]);
        record_checked(commands[i][1]);
        cr_assert_gt(query("trace.allocs:count()"), 10000, "%s", commands[i][0]);
        assert_int(truncated_blocks(), 0);
    }
}

Test(unwinding, deep_stacks_are_whole_and_a_cut_is_marked)
{
    record_checked("$PROGRAMS/stacks_deep 1 16000 40000 10000");
    const int64_t outside = depth_of(4001) - 1;
    assert_int(depth_of(4002), outside + 16000);
    assert_stack(stacks_of(4002), "1 _start;*;main;descend;*");
    cr_assert_gt(depth_of(4003), 10000);
    assert_stack(stacks_of(4003), "1 \\[truncated];descend;*");
    assert_int(depth_of(4004), outside + 10000);
    assert_int(truncated_blocks(), 1);

    record("--set malloc.unwinder=slow", "$PROGRAMS/stacks_deep 10000 40000");
    assert_int(depth_of(4001), outside + 10000);
    assert_stack(stacks_of(4002), "1 \\[truncated];descend;*");
}

Test(unwinding, a_stack_is_whole_again_on_the_way_back_from_a_cut)
{
    record("", "$PROGRAMS/stacks_deep -40000");
    const int64_t whole = query("trace.allocs:where{bytes=4000}:through(\"main\"):count()");
    cr_assert_geq(whole, 2 * 10000 / 16);
    assert_int(whole + truncated_blocks(), 2 * 40000 / 16 + 1);
    cr_assert_gt(query("(function() local least = math.maxinteger "
                       "for row in trace.allocs:through(\"[truncated]\"):each() do "
                       "least = math.min(least, #row.stack) end return least end)()"),
                 10000);
}

#ifdef __x86_64__

Test(unwinding, alloca_signals_and_longjmp)
{
    assert_paths_agree("$PROGRAMS/stacks_random_stacks");
    cr_assert_gt(query("trace.allocs:where{bytes=4001}:group(\"stack\"):count()"), 10000);
    const char *stepped = stacks_of(4002);
    assert_contains(stepped, ";main;stepped;stepped_leaf;[signal];on_step\n");
    assert_int(query("trace.allocs:where{bytes=4002}:through(\"main\"):count()"),
               query("trace.allocs:where{bytes=4002}:count()"));
}

/* There are more of them than a thread remembers at once. */
Test(unwinding, stacks_that_come_again)
{
    assert_paths_agree("$PROGRAMS/stacks_random_stacks usual");
    const int64_t stacks = query("trace.allocs:where{bytes=4001}:group(\"stack\"):count()");
    cr_assert_gt(stacks, 10000);
    cr_assert_gt(query("trace.allocs:where{bytes=4001}:count()"), 2 * stacks);
}

Test(unwinding, tail_calls)
{
    assert_paths_agree("$PROGRAMS/stacks_tail_calls");
    assert_stack(stacks_of(4001), "1 *;main;jumps_on;allocate");
    assert_stack(stacks_of(4002), "1 *;main;jumps_to_malloc");
    assert_stack(stacks_of(4003), "1 *;main;calls_or_jumps;allocate");
    assert_stack(stacks_of(4004), "1 *;main;calls_or_jumps;allocate");
    assert_stack(stacks_of(4005), "1 *;main;mostly_returns;rarely");
    assert_stack(stacks_of(4006), "1 *;main;jumps_to_libc;strndup");
}

Test(unwinding, coroutines_and_signal_stacks)
{
    assert_paths_agree("$PROGRAMS/stacks_side_stacks");
    assert_int(query("trace.allocs:through(\"first_task\"):count()"), 50);
    assert_int(query("trace.allocs:through(\"second_task\"):count()"), 50);
    cr_assert_null(strstr(stacks_of(4001), "main"));
    assert_stack(stacks_of(4002), "100 _start;*;main;run_tasks");
    assert_stack(stacks_of(4003), "50 _start;*;main;run_handler;*;\\[signal];on_signal");
}

Test(unwinding, a_stack_may_end_in_anything)
{
    const char *stack_used = record("", "$PROGRAMS/stacks_side_stacks bare");
    cr_assert_lt(strtol(stack_used, NULL, 10), 1536, "%s", stack_used);
    assert_stack(stacks_of(4004), "1 bare_task");
    assert_stack(stacks_of(4005), "1 \\[truncated];bare_task");
    assert_stack(stacks_of(4006), "1 \\[truncated];*;bare_task");
}

Test(unwinding, generated_code)
{
    record_checked("$PROGRAMS/stacks_generated");
    assert_stack(stacks_of(4001), "1 _start;*;main;\\[jit];allocate");
    assert_stack(stacks_of(4002), "1 \\[truncated];\\[jit];allocate");
    assert_contains(stacks_of(4003), ";main;keep_replacing;run_registered;[jit];allocate\n");
    assert_int(query("trace.allocs:where{bytes=4003}:through(\"keep_replacing\"):count()"), 1000);

    record("--set malloc.unwinder=slow", "$PROGRAMS/stacks_generated");
    assert_int(query("trace.allocs:where{bytes=4003}:through(\"keep_replacing\"):count()"), 1000);
}

Test(unwinding, node)
{
    require_command("node");
    const char *out = record_checked("node -e 'let n = 0; for (let i = 0; i < 20000; i++) "
                                     "n += new ArrayBuffer(4001).byteLength; console.log(n)'");
    cr_assert_str_eq(out, "80020000\n");
    assert_int(query("trace.allocs:where{bytes=4001}:through(\"node::Start\"):count()"), 20000);
}

Test(unwinding, java)
{
    require_command("javac");
    shell_ok("javac -d . " FIXTURES "/Buffers.java");
    cr_assert_str_eq(record("", "java -cp . Buffers"), "80160000\n");
    assert_int(query("trace.allocs:where{bytes=4008}:through(\"[jit]\"):count()"), 20000);
    record("", "java -XX:+PreserveFramePointer -cp . Buffers");
    assert_int(query("trace.allocs:where{bytes=4008}:through(\"JavaMain\"):count()"), 20000);
}

#endif
