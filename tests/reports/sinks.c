/* The text and json sinks. */
#include <yprof/support/memory.h>

#include "reports/scripted.h"

static const char *const all_reports[] = {"summary",   "peak",  "leaks",  "hotspots",
                                          "lifetimes", "reuse", "growth", "holders"};

/* Writes custom.lua with this body, and small.yprof to run it on. */
static void custom_report(const char *body)
{
    play_trace("small", "process|app\nheap|malloc\n"
                        "alloc|1000|0x7f0000001000|3000|1|main|load|parse|xmalloc\n"
                        "alloc|2000|0x7f0000009000|1000|1|main|walk|parse\n"
                        "exit|4000\n");
    char *text = yprof_format("local yp = require 'yprof'\n"
                              "return yp.analysis { run = function(trace, opt, out)\n%s\nend }\n",
                              body);
    write_file("custom.lua", text);
    free(text);
}

Test(text, aligns_columns_with_wide_characters)
{
    custom_report(
        "out:table('t', yp.table({{name='name', unit='text'}, {name='n', unit='bytes'}},"
        "  {{name='漢字', n=2048}, {name='e\u0301', n=5}, {name='abcde'}}), {title='T'})");
    cr_assert_str_eq(shell_ok("LC_ALL=C yprof report ./custom.lua small.yprof"),
                     "T\n"
                     "  name              n\n"
                     "  漢字       2.00 KiB\n"
                     "  e\u0301               5 B\n"
                     "  abcde  not measured\n");
}

Test(text, shows_stacks_from_the_site_outward)
{
    custom_report("out:table('t', trace.allocs:group('stack'):top(1, 'bytes'), {title='T'})");
    cr_assert_str_eq(shell_ok("yprof report ./custom.lua small.yprof --set text.depth=2"),
                     "T (not shown: 1 row, 1000 B)\n"
                     "  count     bytes  stack\n"
                     "      1  2.93 KiB  parse  app.c:3\n"
                     "                     load  app.c:2\n");
}

Test(sinks, a_cut_stack_keeps_what_tells_it_from_the_others)
{
    custom_report("out:table('t', trace.allocs:group('stack'):top(6, 'bytes'), {title='T'})");
    play_trace("alike", "process|app\nheap|malloc\n"
                        "alloc|1|0x1000|50|1|main|open|read|scan|parse\n"
                        "alloc|2|0x2000|40|1|main|save|read|scan|parse\n"
                        "alloc|3|0x3000|30|1|main|save|list|scan|parse|strdup\n"
                        "alloc|4|0x4000|20|1|main|save|list|scan|parse|xmalloc\n"
                        "alloc|5|0x5000|10|1|main|save|list|scan|print@/bin/client\n"
                        "alloc|6|0x6000|5|1|main|save|list|scan|print@/bin/server\n"
                        "exit|7\n");
    cr_assert_str_eq(shell_ok("yprof report ./custom.lua alike.yprof --set text.depth=1"),
                     "T\n"
                     "  count  bytes  stack\n"
                     "      1   50 B  parse  app.c:5\n"
                     "                  ⋮ read  app.c:3\n"
                     "                  open  app.c:2\n"
                     "      1   40 B  parse  app.c:5\n"
                     "                  ⋮ read  app.c:3\n"
                     "                  save  app.c:2\n"
                     "      1   30 B  parse  app.c:5\n"
                     "                  ⋮ list  app.c:3\n"
                     "                  via strdup  app.c:6\n"
                     "      1   20 B  parse  app.c:5\n"
                     "                  ⋮ list  app.c:3\n"
                     "                  via xmalloc  app.c:6\n"
                     "      1   10 B  print  app.c:5\n"
                     "                  in /bin/client\n"
                     "      1    5 B  print  app.c:5\n"
                     "                  in /bin/server\n");
    assert_contains(
        shell_ok("yprof report ./custom.lua alike.yprof --format markdown --set markdown.depth=1 | "
                 "cut -d '|' -f 2 | tr -d '`'"),
        " parse app.c:5 ← … ← read app.c:3 ← save app.c:2 ← … \n"
        " parse app.c:5 ← … ← list app.c:3 ← …, via strdup app.c:6 \n"
        " parse app.c:5 ← … ← list app.c:3 ← …, via xmalloc app.c:6 \n"
        " print app.c:5 ← …, in /bin/client \n");
}

Test(text, draws_trees_histograms_and_charts)
{
    custom_report("out:flame('f', trace.allocs, {weight='bytes'})\n"
                  "out:histogram('h', trace.allocs:histogram('bytes'))\n"
                  "out:series('s', trace.allocs:timeline(8))");
    const char *text = shell_ok("yprof report ./custom.lua small.yprof");
    assert_contains(text, "2.93 KiB   75.0%    load  app.c:2\n");
    assert_contains(text, "512 B to    1023 B  1    1000 B  ███");
    assert_contains(text, "3.91 KiB ┤");
}

Test(text, keeps_details_for_those_who_ask)
{
    custom_report("out:value('shown', 1) out:value('hidden', 2, {detail=true})");
    cr_assert_null(strstr(shell_ok("yprof report ./custom.lua small.yprof"), "hidden"));
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof --set text.detail=true"),
                    "  shown   1\n  hidden  2\n");
}

Test(text, shortens_long_names_and_fits_the_width)
{
    play_trace("long", "process|app\nheap|malloc\nalloc|1000|16|100|1|main|"
                       "engine::Cache<std::basic_string<char, std::char_traits<char> >, "
                       "std::vector<int> >::operator<<(std::pair<int, long> const&)\nexit|2000\n");
    assert_contains(shell_ok("yprof report peak long.yprof"),
                    "engine::Cache<…>::operator<<(std::pair<…> const&)");
    for (size_t i = 0; i < YPROF_COUNT(all_reports); i++)
        cr_assert_leq(shell_int("yprof report %s long.yprof --set text.width=64 |"
                                "LC_ALL=C.UTF-8 wc -L",
                                all_reports[i]),
                      64, "%s", all_reports[i]);
}

Test(text, a_cut_text_keeps_what_tells_it_from_the_others)
{
    custom_report("local rows = {} for _, side in ipairs {'left', 'right'} do for i = 1, 2 do "
                  "rows[#rows + 1] = {label = ('Frame/deferred renderer/main view/%s eye/"
                  "shadow maps of the sun/cascade %d/opaque geometry'):format(side, i)} end end "
                  "rows[5] = {label = 'Upload of all the textures that the next level will need'} "
                  "out:table('passes', rows)");
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof --set text.width=40"),
                    "  Frame/deferred renderer/main v…left…1…\n"
                    "  Frame/deferred renderer/main v…left…2…\n"
                    "  Frame/deferred renderer/main …right…1…\n"
                    "  Frame/deferred renderer/main …right…2…\n"
                    "  Upload of all the textures that the n…\n");
}

Test(text, columns_that_say_one_thing_give_way_to_a_label)
{
    custom_report("out:table('passes', {{'shadow maps of the sun', 'graphics', 'pipeline 1'}, "
                  "{'upload of the textures', 'graphics', 'pipeline 2'}}, "
                  "{columns = {'label', 'view', 'pipeline'}})");
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof --set text.width=40"),
                    "  shadow maps of the sun  pipeline 1\n"
                    "  upload of the textures  pipeline 2\n"
                    "  In each row, view: graphics\n");
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof"), "sun  graphics  pipeline 1");
}

Test(text, keeps_the_end_of_a_managed_name)
{
    play_trace("t", "process|app\nheap|managed\nalloc|1000|16|100|1|"
                    "Some.Long.Name.Space.Of.Many.Parts.Reader:ReadHeap ()\nexit|2000\n");
    assert_contains(shell_ok("yprof report t.yprof --set text.width=64"), "….Reader:ReadHeap ()");
}

Test(text, keeps_the_type_of_a_rust_method)
{
    custom_report("out:table('t', {{site = '<app::iter::Cloned<Item> as "
                  "core::iter::traits::iterator::Iterator>::fold'}})");
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof --set text.width=40"),
                    " app::iter::Cloned<…>::fold\n");
}

Test(text, keeps_the_name_of_a_lambda)
{
    custom_report("out:table('t', {{site = 'engine::Loader::start::{lambda#2}::operator()'}})");
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof --set text.width=24"),
                    "::start::{lambda#2}\n");
}

Test(text, a_module_gives_way_to_names)
{
    custom_report("out:table('t', {{bytes = 1000, call = 'pthread_cond_wait', "
                  "site = 'wait_for_work', module = 'libworkers.so'}})");
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof"), "libworkers.so");
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof --set text.width=46"),
                    "wait_for_work\n");
}

Test(text, skips_wrappers_among_the_callers)
{
    custom_report("out:table('t', trace.allocs:group('stack'), {title='T'})");
    play_trace("t", "process|app\nheap|malloc\n"
                    "alloc|1|0x1000|50|1|main|std::function<void ()>::operator()|task\nexit|2\n");
    assert_contains(shell_ok("yprof report ./custom.lua t.yprof | tr -s ' '"),
                    "task app.c:3\n ⋮ main app.c:1\n");
}

Test(text, keeps_the_end_of_a_holder_and_of_a_caller)
{
    play_trace("t", "process|app\nexit|2000\n");
    write_file("names.lua",
               "return require('yprof').analysis { run = function(_, _, out)\n"
               "  local scopes = ('outer_scope::'):rep(9)\n"
               "  out:table('t', {{holder = scopes .. 'store', caller = scopes .. 'f'}})\n"
               "end }\n");
    const char *text = shell_ok("yprof report ./names.lua t.yprof");
    assert_contains(text, "::outer_scope::store");
    assert_contains(text, "::outer_scope::f ");
}

Test(text, keeps_the_address_of_what_has_no_name)
{
    custom_report("out:table('t', {{holder = ('long'):rep(30) .. '.so+0x3af1c8'}})");
    assert_contains(shell_ok("yprof report ./custom.lua small.yprof"), "…+0x3af1c8\n");
}

Test(text, colours_only_a_terminal)
{
    require_command("script");
    custom_report("out:text('the answer')");
    const char *on_terminal = "script -qec 'yprof report ./custom.lua small.yprof' /dev/null";
    assert_contains(shell_ok("NO_COLOR= TERM=xterm %s", on_terminal), "\033[1mthe answer");
    cr_assert_null(strchr(shell_ok("NO_COLOR=1 TERM=xterm %s", on_terminal), '\033'));
    cr_assert_str_eq(shell_ok("yprof report ./custom.lua small.yprof"), "the answer\n");
}

Test(sinks, keep_hostile_names_as_text)
{
    play_hostile_trace();
    for (size_t i = 0; i < YPROF_COUNT(all_reports); i++) {
        assert_plain(shell_ok("yprof report %s hostile.yprof --set top=9", all_reports[i]));
        shell_json("yprof report %s hostile.yprof --set top=9 --format json | tee out.json",
                   all_reports[i]);
        assert_plain(read_file("out.json"));
        cr_assert_null(strchr(read_file("out.json"), '<'));
    }
    assert_plain(shell_ok("yprof query hostile.yprof trace.allocs"));
    json_t *leaks = shell_json("yprof report leaks hostile.yprof --set top=9 --format json");
    cr_assert_str_eq(json_text_at(leaks, "tables.sites.3.site"), "two\nlines\r");
    cr_assert_str_eq(json_text_at(leaks, "tables.sites.6.site"), "</script><!--");
}

Test(sinks, print_a_query_bare_and_whole)
{
    custom_report("");
    cr_assert_str_eq(shell_ok("yprof query small.yprof 'trace.allocs:sum \"bytes\"'"), "4000\n");
    cr_assert_str_eq(shell_ok("yprof query small.yprof math.maxinteger --format json"),
                     "9223372036854775807\n");
    cr_assert_str_eq(shell_ok("yprof query small.yprof 'trace.allocs:select(\"site\", \"bytes\")'"),
                     "  site   bytes\n  parse   3000\n  parse   1000\n");
    json_t *rows = shell_json("yprof query small.yprof trace.allocs --format json");
    cr_assert_str_eq(json_text_at(rows, "0.address"), "0x7f0000001000");
    cr_assert_str_eq(json_text_at(rows, "0.stack.1.name"), "parse");
    cr_assert(json_is_null(json_at(rows, "0.freed")));
}

Test(sinks, stream_long_tables)
{
    shell_ok("yprof record -q -o app.yprof -- $PROGRAMS/server 3000");
    const int64_t count = shell_int("yprof query app.yprof 'trace.allocs:count()'");
    const char *query = "yprof query app.yprof 'trace.allocs:select(\"time\", \"site\")'";
    cr_assert_gt(count, 40000);
    assert_int(shell_int("%s | wc -l", query), count + 1);
    assert_int(json_array_size(shell_json("%s --format json", query)), count);
}

Test(json, makes_one_report_an_object_and_several_an_array)
{
    custom_report("out:text('hello') out:value('n', 0.5) out:check(true, 'fine')");
    json_t *report = shell_json("yprof report ./custom.lua small.yprof --format json");
    cr_assert_str_eq(json_text_at(report, "text.0"), "hello");
    cr_assert_float_eq(json_real_value(json_at(report, "values.n")), 0.5, 0);
    cr_assert(json_is_true(json_at(report, "checks.0.ok")));
    assert_int(json_object_size(json_at(report, "tables")), 0);

    write_file("two.lua", "local yp = require 'yprof'\n"
                          "return yp.session { open = 'small.yprof', sinks = { yp.sink 'json' {} },"
                          "  reports = { yp.report 'peak' {}, yp.report 'leaks' {} } }");
    cr_assert_str_eq(json_text_at(shell_json("yprof-host --config two.lua"), "1.report"), "leaks");
}
