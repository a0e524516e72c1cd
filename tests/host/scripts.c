#include <yprof/support/memory.h>

#include "host/host.h"

/* The body starts on line 3. */
static void write_report(const char *path, const char *options, const char *body)
{
    char *text = yprof_format(
        PRELUDE "return yp.analysis { options = { %s }, run = function(trace, opt, out)\n%s\nend }",
        options, body);
    write_file(path, text);
    free(text);
}

#define REPORT "yprof report r.lua a.yprof --format json"

static void write_typed_report(void)
{
    write_report("r.lua",
                 "on = false, top = 5, share = 0.5, budget = '20ms', slow = yp.ms(3), size = '5M',"
                 "name = '3d', names = { 'a' }, growth = { type = 'ratio' }",
                 "for key, value in pairs(opt) do\n"
                 "  out:value(key, type(value) == 'table' and table.concat(value, '|') or value)\n"
                 "end");
}

Test(scripts, options_are_typed_by_their_defaults)
{
    record_sample();
    write_typed_report();
    json_t *plain = shell_json(REPORT);
    assert_int(json_int_at(plain, "values.budget"), 20000000);
    assert_int(json_int_at(plain, "values.size"), 5 << 20);
    cr_assert(json_is_false(json_at(plain, "values.on")));
    cr_assert_null(json_object_get(json_at(plain, "values"), "growth"));

    json_t *set = shell_json(REPORT " --set on=yes --set r.top=7 --set share=2.5 --set slow=1.5us "
                                    "--set 'size=1.5 GB' --set name=a=b --set growth=5%% "
                                    "--set 'names=x, map<a, b>' --set names=y");
    cr_assert(json_is_true(json_at(set, "values.on")));
    assert_int(json_int_at(set, "values.top"), 7);
    assert_int(json_int_at(set, "values.slow"), 1500);
    assert_int(json_int_at(set, "values.size"), 1500000000);
    cr_assert_eq(json_real_value(json_at(set, "values.share")), 2.5);
    cr_assert_eq(json_real_value(json_at(set, "values.growth")), 0.05);
    cr_assert_str_eq(json_text_at(set, "values.name"), "a=b");
    cr_assert_str_eq(json_text_at(set, "values.names"), "x|map<a, b>|y");

    assert_refused(REPORT " --set budget=8", 2, "not a time with a unit");
    assert_refused(REPORT " --set budget=8000000", 2, "not a time with a unit");
    assert_refused(REPORT " --set top=many", 2, "not an integer");
    assert_refused(REPORT " --set growth=5", 2, "not a ratio");
    assert_refused(REPORT " --set on=maybe", 2, "not a boolean");
}

Test(scripts, an_integer_that_stands_for_a_size_or_a_time_takes_its_unit)
{
    record_sample();
    write_report("r.lua", "least = 1024, short = yp.us(5), long = 2 * yp.ms(8), top = 5",
                 "out:text('%d %d %d', opt.least, opt.short, opt.long)");
    cr_assert_str_eq(
        shell_ok("yprof report r.lua a.yprof --set least=4KiB --set short=7us --set long=1s"),
        "4096 7000 1000000000\n");
    assert_refused(REPORT " --set top=8ms", 2, "not an integer");
}

Test(scripts, an_options_type_does_not_depend_on_anothers_value)
{
    record_sample();
    write_report("r.lua", "slow = yp.ms(1), most = 1000000", "out:text('%d', opt.most)");
    cr_assert_str_eq(shell_ok("yprof report r.lua a.yprof --set most=5000"), "5000\n");
    assert_refused(REPORT " --set slow=5000", 2, "not a time with a unit");
}

Test(scripts, a_timeline_takes_named_fields_and_refuses_others)
{
    record_sample();
    const char *add = "yprof query a.yprof 'local line = yp.memory_timeline \"t\"; "
                      "assert(line:add(%s)); return line:describe()'";
    assert_contains(shell_ok(add, "{ label = \"a\", bytes = 70, delta = -3 }"),
                    "1 sample, peak 70 bytes, delta -3 bytes");
    assert_contains(shell(add, "{ byts = 70 }").err, "byts");
    assert_contains(shell(add, "70, 80").err, "label must be text");
}

Test(scripts, no_result_is_emitted_empty_or_rounded)
{
    record_sample();
    write_report(
        "r.lua", "",
        "local live = trace:memory_timeline 'malloc'\n"
        "out:value('mean_bytes', 0.5)\n"
        "out:table('peak', trace.allocs:peak())\n"
        "out:table('live', live)\n"
        "out:value('samples', #live:rows())\n"
        "out:value('highest', live:where { peak = { min = 1 } }:max 'peak')\n"
        "out:check(live:peak().bytes == 5000 and live:latest().bytes == 5000, 'ends there')");
    json_t *report = shell_json(REPORT);
    cr_assert_eq(json_real_value(json_at(report, "values.mean_bytes")), 0.5);
    assert_int(json_int_at(report, "tables.peak.0.bytes"), 5000);
    assert_int(json_int_at(report, "values.highest"), 5000);
    assert_int(json_array_size(json_at(report, "tables.live")),
               json_int_at(report, "values.samples"));
}

Test(scripts, a_session_passes_times_but_no_bare_numbers)
{
    record_sample();
    write_typed_report();
    const char *run = "echo \"" PRELUDE "return yp.session { open = 'a.yprof', sinks = { 'json' },"
                      "reports = { yp.report './r.lua' { budget = $value } } }\" > s.lua; "
                      "yprof-host --config s.lua";
    assert_int(json_int_at(shell_json("value='yp.ns(8)'; %s", run), "values.budget"), 8);
    assert_int(json_int_at(shell_json("value='2 * yp.ms(8)'; %s", run), "values.budget"), 16000000);
    assert_int(json_int_at(shell_json("value=\"'8ms'\"; %s", run), "values.budget"), 8000000);
    assert_contains(shell("value=8; %s", run).err, "not a time with a unit");
    assert_contains(shell("value=16.6; %s", run).err, "\"16.6\" is not a time with a unit");
}

Test(scripts, every_kind_of_section_reaches_the_sinks)
{
    record_sample();
    write_report("r.lua", "",
                 "out:text('100%')\n"
                 "out:value('unknown', nil)\n"
                 "out:value('big_bytes', (1 << 62) + 1)\n"
                 "out:value('where', trace.allocs:latest().stack)\n"
                 "out:table('plain', { { name = 'a', size = 1 } })\n"
                 "out:table('empty', {})\n"
                 "out:histogram('sizes', trace.allocs:histogram 'bytes')\n"
                 "out:series('live', trace.allocs:timeline(4))\n"
                 "out:flame('flame', trace.allocs)\n"
                 "out:flame('change', trace.allocs, { old = trace.allocs:through 'churn' })\n"
                 "out:check(true, 'fine')");
    json_t *report = shell_json(REPORT);
    cr_assert_str_eq(json_text_at(report, "report"), "r");
    cr_assert(json_is_null(json_at(report, "values.unknown")));
    assert_int(json_int_at(report, "values.big_bytes"), (1LL << 62) + 1);
    assert_int(json_int_at(report, "tables.plain.0.size"), 1);
    assert_int(json_int_at(report, "tables.sizes.0.count"), 10);
    assert_int(json_int_at(report, "tables.flame.0.value"), 6000);
    assert_int(json_int_at(report, "tables.change.0.old"), 1000);
    cr_assert_str_eq(json_text_at(report, "checks.0.message"), "fine");
    assert_contains(shell_ok("yprof report r.lua a.yprof"), "100%");
}

Test(scripts, errors_point_at_the_users_line)
{
    static const char *const cases[][2] = {
        {"trace.allocs:sum 'byts'", "bytes"},
        {"return trace.allocs:wher {}", "where"},
        {"local _ = trace.frames", "vulkan"},
        {"local _ = opt.tpo", "unknown option \"tpo\"; valid names: top"},
        {"out:tabel('a', {})", "valid names: check,"},
        {"return out:table(trace.allocs)", "takes a key first"},
        {"out.value('a', 1)", "with a colon"},
        {"out:value('a', trace.allocs)", "use out:table"},
        {"out:value('a', 1, { titel = '' })", "unknown key \"titel\""},
        {"out:value('a', 1, { unit = 'kg' })", "bytes"},
        {"out:value('a', 1) out:value('a', 2)", "already has"},
        {"out:series('a', trace.allocs:group 'site')", "needs a column \"time\""},
        {"out:check(trace.allocs:count(), 'any')", "true or false"},
        {"out:text('%d', 'x')", "number expected"},
        {"out:include('peak', { heap = 'gpu' })", "gpu"},
        {"out:include('peak', { tpo = 1 })", "unknown option \"tpo\""},
        {"yp.open 'gone.yprof'", "gone.yprof"},
        {"os.exit(0)", "cannot exit"},
        {"yp.ms '8'", "needs a number"},
        {"error { code = 1 }", "table"},
        {"local function f() return 1 + f() end f()", "stack overflow"},
    };
    record_sample();
    for (size_t i = 0; i < YPROF_COUNT(cases); i++) {
        write_report("r.lua", "top = 1", cases[i][0]);
        const outcome result = shell(REPORT);
        assert_int(result.status, 2);
        assert_contains(result.err, "yprof: report \"r\": r.lua:3: ");
        assert_contains(result.err, cases[i][1]);
        cr_assert_null(strstr(result.err, "share/yprof"), "%s", result.err);
    }
}

Test(scripts, reports_include_others_and_open_other_traces)
{
    record_sample();
    write_report("r.lua", "",
                 "out:include('peak', { top = 1 })\n"
                 "out:value('twice', 2 * out:include('leaks').leaked_bytes)\n"
                 "out:value('peak_bytes', yp.open('a.yprof').allocs:count())");
    json_t *report = shell_json(REPORT);
    assert_int(json_int_at(report, "values.peak_bytes"), 11);
    assert_int(json_int_at(report, "values.leaked_bytes"), 5000);
    assert_int(json_int_at(report, "values.twice"), 10000);
    assert_int(json_integer_value(json_object_get(json_at(report, "values"), "peak.peak_bytes")),
               5000);
}

Test(scripts, each_report_gets_the_modules_beside_it)
{
    record_sample();
    shell_ok("mkdir one two; echo 'return 1' > one/own.lua; echo 'return 2' > two/own.lua");
    write_report("one/r.lua", "", "out:value('first', require 'own') out:include '../two/r.lua'");
    write_report("two/r.lua", "", "out:value('second', require 'own')");
    json_t *report = shell_json("yprof report one/r.lua a.yprof --format json");
    assert_int(json_int_at(report, "values.first"), 1);
    assert_int(json_int_at(report, "values.second"), 2);
}

Test(scripts, yprof_path_adds_folders_and_the_working_directory_is_not_one)
{
    record_sample();
    shell_ok("mkdir mine lib yprof; echo 'return 3' > lib/shared.lua; "
             "for name in shared yprof summary yprof/driver mine/session; do"
             "  echo 'os.exit(9)' > $name.lua; done");
    write_report("mine/third.lua", "", "out:text('%d', require 'shared')");
    assert_int(shell_int("YPROF_PATH=mine::lib yprof report third a.yprof"), 3);
    assert_contains(shell_ok("YPROF_PATH=mine yprof list"), "\n  third");
    assert_contains(shell_ok("YPROF_PATH=: yprof report a.yprof"), "Peak");
    assert_refused("LUA_PATH=';;' yprof report mine/third.lua a.yprof", 2, "'shared' not found");
    assert_refused("yprof report shared a.yprof", 2, "for the file here, write shared.lua");
}

Test(scripts, the_definitions_let_an_editor_check_a_report)
{
    require_command("lua-language-server");
    write_report("r.lua", "",
                 "out:table('a', trace.allocs:group 'site':top(3, 'bytes'))\n"
                 "trace.allocs:coutn()\n"
                 "out:valeu('c', yp.ms(1))");
    const outcome result =
        shell("echo \"{ \\\"workspace.library\\\": [\\\"$BUILD/share/yprof\\\"] }\" > .luarc.json; "
              "lua-language-server --check . --checklevel Warning --logpath log --metapath "
              "\"$BUILD/types/meta\"");
    assert_contains(result.out, "`coutn`");
    assert_contains(result.out, "`valeu`");
    assert_contains(result.out, " 2 problems");
}
