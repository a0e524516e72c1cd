#include <yprof/support/memory.h>

#include "host/host.h"

#define HOST "yprof-host --config s.lua -- " BLOCKS " 10"

Test(sessions, one_file_records_stores_reports_and_exports)
{
    write_file("s.lua", PRELUDE
               "return yp.session {\n"
               "  run = { os.getenv 'PROGRAMS' .. '/known_blocks', 7 },\n"
               "  sources = { yp.source 'malloc' {}, yp.source 'proc' { interval = yp.ms(5) } },\n"
               "  sinks = { yp.sink 'lmdb' { path = 'a.yprof' }, yp.sink 'text',\n"
               "            yp.sink 'json' { path = 'out.json' } },\n"
               "  reports = { yp.report 'peak' { top = 1 } },\n"
               "  exporters = { yp.exporter 'folded' { path = 'out', weight = 'allocations' } },\n"
               "  wrappers = { 'take_memory' },\n"
               "}\n");
    const outcome result = shell("yprof-host --config s.lua");
    assert_int(result.status, 0);
    cr_assert_str_empty(result.out);
    assert_contains(result.err, "4.88 KiB");
    json_t *peak = shell_json("cat out.json");
    assert_int(json_int_at(peak, "values.peak_bytes"), 5000);
    cr_assert_str_eq(json_text_at(peak, "tables.sites.0.site"), "main");
    assert_contains(read_file("out"), "churn 7\n");
    shell_ok("yprof report peak a.yprof --set top=1 --wrapper take_memory --format json | "
             "cmp - out.json");

    shell_ok("yprof-host --config s.lua --force -- " BLOCKS " 3");
    assert_contains(read_file("out"), "churn 3\n");
}

Test(sessions, the_least_session_prints_an_overview_and_leaves_nothing)
{
    write_file("s.lua", PRELUDE "return yp.session {}");
    assert_contains(shell("TMPDIR=$PWD " HOST).err, "11 allocations");
    cr_assert_str_eq(shell_ok("ls -A"), "ended\ns.lua\n");
}

Test(sessions, open_analyses_a_store_and_prints_on_standard_output)
{
    record_sample();
    write_file("s.lua", PRELUDE "return yp.session { open = 'a.yprof', reports = { 'leaks' } }");
    assert_contains(shell_ok("yprof-host --config s.lua"), "take_memory");
    assert_refused(HOST, 2, "not both");
}

Test(sessions, background_sources_join_unless_disabled)
{
    write_file("s.lua", PRELUDE "return yp.session {\n"
                                "  sources = { yp.source 'proc' { enabled = false } },\n"
                                "  sinks = { yp.sink 'lmdb' { path = 'off.yprof' } } }");
    shell_ok(HOST);
    shell_ok(AWAIT "yprof record -q -o on.yprof --source malloc -- " BLOCKS " 10 gate & "
                   "await yprof query on.yprof 'assert(trace.counters:at(1)).value'; seen=$?; "
                   "touch gate; wait $! && exit $seen");
    cr_assert_str_eq(shell_ok("yprof query on.yprof 'trace:has \"counters\"'"), "true\n");
    cr_assert_str_eq(shell_ok("yprof query off.yprof 'trace:has \"counters\"'"), "false\n");
    assert_int(shell_int("yprof query off.yprof 'trace.allocs:count()'"), 11);
}

Test(sessions, mistakes_are_named_with_their_line_before_the_program_starts)
{
    static const char *const cases[][2] = {
        {"return yp.session {\n\n sinkz = {} }", "s.lua:4: yp.session: unknown key \"sinkz\""},
        {"return yp.session { sources = {\n yp.source 'malloc' {\n smple = 1 } } }",
         "s.lua:4: source \"malloc\": unknown option \"smple\"; valid names: sample"},
        {"return yp.session { reports = {\n yp.report 'peak' { tpo = 1 } } }",
         "s.lua:3: report \"peak\": unknown option \"tpo\"; valid names: at, from, heap,"},
        {"return yp.session { reports = { yp.report 'peak' { top = 1.5 } } }", "not an integer"},
        {"return yp.session { sinks = {\n yp.sink 'lmbd' {} } }",
         "s.lua:3: sink \"lmbd\": no such"},
        {"return yp.session { sinks = { yp.source 'malloc' {} } }",
         "s.lua:2: sinks must be a list"},
        {"return yp.session { sinks = { nil, 'text' } }", "sinks must be a list"},
        {"return yp.session { sinks = { 'lmdb', 'lmdb' } }", "a session has one store"},
        {"return yp.session { sinks = { yp.sink 'lmdb' { 'a' } } }", "NAME = VALUE"},
        {"return yp.session { sources = { 'client', 'client' } }", "it is named twice"},
        {"return yp.session { reports = { yp.analysis { run = print,\n prepare = function() error "
         "'no' end } } }",
         "s.lua:3: no"},
        {"return yp.session { run = './game --level 3' }", "s.lua:2: run is a list"},
        {"return yp.session { duration = 5 }",
         "s.lua:2: duration: \"5\" is not a time with a unit"},
        {"return yp.session { sources = { yp.source 'proc' { interval = 50 } } }", "with a unit"},
        {"return yp.session { reports = { './gone.lua' } }", "gone.lua"},
        {"return yp.sesion {}", "s.lua:2: unknown field of yprof \"sesion\""},
        {"return yp.session {", "s.lua:2:"},
        {"return yp.session { open = “a” }",
         "s.lua:2: unexpected symbol near '<\\226>', which is not ASCII"},
        {"local a = nil + 1", "s.lua:2: attempt to perform arithmetic"},
        {"yp.session {}", "s.lua is not a session"},
        {"return yp.analysis { run = print }", "s.lua is a report"},
    };
    for (size_t i = 0; i < YPROF_COUNT(cases); i++) {
        char *text = yprof_format(PRELUDE "%s", cases[i][0]);
        write_file("s.lua", text);
        free(text);
        assert_refused(HOST, 2, cases[i][1]);
    }
    write_file("s.lua", PRELUDE "return yp.session {}");
    assert_refused("yprof-host --config s.lua", 2, "no program to `run`");
    assert_refused("yprof-host --config gone.lua", 2, "gone.lua");
}

Test(sessions, a_failing_report_costs_neither_the_recording_nor_the_other_reports)
{
    write_file("s.lua", PRELUDE "local bad = yp.analysis { run = function() error 'oops' end }\n"
                                "return yp.session { reports = { bad, 'leaks' } }");
    const outcome result = shell("TMPDIR=$PWD " HOST);
    assert_int(result.status, 2);
    assert_contains(result.err, "s.lua:2: oops");
    assert_contains(result.err, "take_memory");
    assert_contains(result.err, "the trace is in ");
    assert_int(shell_int("yprof query yprof-*/trace.yprof 'trace.allocs:count()'"), 11);
}

Test(sessions, files_work_as_people_save_them_and_paths_follow_the_session)
{
    shell_ok("mkdir 'my ?; é' && cd my*");
#define SAVED "\xef\xbb\xbf#!/usr/bin/env lua\r\n"
    write_file("my ?; é/s 1.lua", SAVED "local yp = require 'yprof'\r\nreturn yp.session {\r\n"
                                        "  sinks = { yp.sink 'text' { path = 'out é' } },\r\n"
                                        "  reports = { './rä port.lua' } }\r\n");
    write_file("my ?; é/rä port.lua",
               SAVED "return require('yprof').analysis { run = function(_, _, out)\r\n"
                     "  out:text(require 'word')\r\nend }\r\n");
    write_file("my ?; é/word.lua", SAVED "return 'hello'\r\n");
    shell_ok("yprof-host --config my*/s*.lua -- true");
    cr_assert_str_eq(read_file("out é"), "hello\n");
    assert_refused("iconv -f UTF-8 -t UTF-16 my*/word.lua > wide.lua; yprof-host -c wide.lua", 2,
                   "UTF-16");
    assert_refused("printf '\\033Lua' > code.lua; yprof-host -c code.lua", 2,
                   "code.lua is not Lua");
}

Test(sessions, the_examples_run)
{
    shell_ok("for name in session service gate; do"
             "  yprof-host --config \"$SOURCE/scripts/examples/$name.lua\" -- " BLOCKS " || exit;"
             "done; test -s example.yprof -a -s growth.txt -a -s budget.json");
}
