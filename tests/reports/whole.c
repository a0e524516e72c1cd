/* Nothing is cut in silence: not from a table, and not to fit a screen. */
#include <yprof/support/array.h>

#include "reports/scripted.h"

/* Four sites, of 4,000, 300, 20 and 1 bytes. */
static void play_sites(void)
{
    play_trace("t", "process|app\nheap|malloc\nalloc|1000|0x1000|4000|1|main|a\n"
                    "alloc|2000|0x3000|300|1|main|b\nalloc|3000|0x4000|20|1|main|c\n"
                    "alloc|4000|0x5000|1|1|main|d\nexit|9000\n");
}

Test(omitted, follows_a_cut_however_a_report_passes_it_on)
{
    play_sites();
    write_file("cut.lua",
               "local yp = require 'yprof'\n"
               "return yp.analysis { run = function(trace, opt, out)\n"
               "  local sites = trace.allocs:group 'site'\n"
               "  out:table('top', sites:top(2))\n"
               "  out:table('chosen', sites:top(3):top(2):sort('site'):select 'site')\n"
               "  out:table('listed', sites:top(2):rows())\n"
               "  out:table('twice', yp.table({ 'site', 'bytes' }, sites:top(3):rows()):limit(2))\n"
               "  out:table('by_hand', { { bytes = 1 }, omitted = { rows = 2, bytes = 21 } })\n"
               "  out:table('whole', sites:top(4))\n"
               "end }\n");
    json_t *omitted =
        json_at(shell_json("yprof report ./cut.lua t.yprof --format json"), "omitted");
    assert_int(json_object_size(omitted), 5);
    const char *key = NULL;
    json_t *each = NULL;
    json_object_foreach (omitted, key, each) {
        cr_assert_eq(json_int_at(each, "rows"), 2, "%s", key);
        cr_assert_eq(json_int_at(each, "bytes"), 21, "%s", key);
    }
    assert_contains(shell_ok("yprof report ./cut.lua t.yprof"), "top (not shown: 2 rows, 21 B)\n");
    assert_contains(shell_ok("yprof report ./cut.lua t.yprof --format markdown"),
                    "Not shown: 2 rows, 21 B.");
    assert_contains(shell("yprof report ./cut.lua t.yprof --format csv").err, "2 rows, 21 B");
}

/* Every table that a larger `top` makes longer must have said by how much. */
Test(omitted, accounts_for_every_row_of_the_built_in_reports)
{
    static const char *const reports[] = {"summary",
                                          "peak",
                                          "leaks",
                                          "hotspots",
                                          "holders",
                                          "reuse",
                                          "lifetimes",
                                          "resident",
                                          "growth",
                                          "timeline",
                                          "diff --set baseline=old.yprof"};
    shell_ok("yprof record -q -o old.yprof -- $PROGRAMS/server 200");
    shell_ok("yprof record -q -o t.yprof -- sh -c '$PROGRAMS/server 400; $PROGRAMS/leaker mixed'");
    for (size_t i = 0; i < YPROF_COUNT(reports); i++) {
        json_t *cut = shell_json("yprof report %s t.yprof --set top=1 --format json", reports[i]);
        json_t *all = shell_json("yprof report %s t.yprof --set top=999 --format json", reports[i]);
        const char *key = NULL;
        json_t *rows = NULL;
        json_object_foreach (json_at(cut, "tables"), key, rows) {
            json_t *said = json_object_get(json_at(cut, "omitted"), key);
            json_t *still = json_object_get(json_at(all, "omitted"), key);
            json_t *longer = json_object_get(json_at(all, "tables"), key);
            cr_assert_eq((int64_t)json_array_size(rows) + (said ? json_int_at(said, "rows") : 0),
                         (int64_t)json_array_size(longer) +
                             (still ? json_int_at(still, "rows") : 0),
                         "%s: %s", reports[i], key);
        }
    }
}

Test(omitted, stacks_that_nobody_asked_for_leave_no_empty_table)
{
    shell_ok("yprof record -q -o t.yprof --no-snapshots -- $PROGRAMS/server 4000");
    const char *text = shell_ok("for name in peak leaks hotspots growth; do "
                                "yprof report $name t.yprof --set stacks=0 || exit; done");
    assert_contains(text, "open_session");
    cr_assert_null(strstr(text, "\n  none\n"), "%s", text);
}

Test(omitted, adds_up_the_bytes_of_the_sites_that_are_cut)
{
    play_sites();
    json_t *peak = shell_json("yprof report peak t.yprof --set top=1 --format json");
    assert_int(json_int_at(peak, "omitted.sites.bytes"), 321);
}

Test(omitted, adds_up_the_changes_and_the_branches_that_are_cut)
{
    play_sites();
    play_trace("old", "process|app\nheap|malloc\nalloc|1000|0x1000|10|1|main|b\nexit|9000\n");
    json_t *diff = shell_json("yprof diff old.yprof t.yprof --set top=1 --format json");
    assert_int(json_int_at(diff, "omitted.peak.delta"), 311);
    shell_ok("yprof record -q -o lost.yprof -- $PROGRAMS/leaker mixed");
    shell_ok("yprof record -q -o clean.yprof -- $PROGRAMS/server 1");
    diff = shell_json("yprof diff clean.yprof lost.yprof --set top=1 --format json");
    assert_int(json_int_at(diff, "omitted.lost.delta"), 364);

    write_file("flame.lua", "return require('yprof').analysis { run = function(trace, opt, out)\n"
                            "  out:flame('f', trace.allocs, { weight = 'bytes' })\n"
                            "end }\n");
    assert_contains(shell_ok("yprof report ./flame.lua t.yprof"),
                    "Not shown: 2 small branches, 21 B\n");
}

Test(overview, of_one_process_fits_24_lines_and_names_what_it_leaves_out)
{
    static const char *const programs[] = {"leaker mixed", "leaker threads", "library_user",
                                           "server"};
    for (size_t i = 0; i < YPROF_COUNT(programs); i++) {
        shell_ok("yprof record -q --force --source malloc,cpu,waits -o t.yprof -- $PROGRAMS/%s",
                 programs[i]);
        cr_assert_lt(shell_int("yprof report t.yprof --set text.width=80 | wc -l"), 23, "%s",
                     programs[i]);
    }
    shell_ok("yprof record -q --force -o t.yprof -- $PROGRAMS/leaker mixed");
    const char *screen = shell_ok("yprof report t.yprof");
    assert_contains(screen, "\nLost\n");
    assert_contains(screen, "\nLive at the peak");
    assert_contains(screen, "\nLeft out: ");
    cr_assert_null(strstr(screen, "\nLive bytes"));
    assert_contains(shell_ok("yprof report t.yprof --set text.height=0"), "\nLive bytes");
}

Test(overview, keeps_the_sites_at_the_peak_before_the_chart)
{
    play_trace("t", "process|app\nheap|malloc\nalloc|1000|16|900|1|main|keep\n"
                    "table|counters|name|time|value\nrow|resident|3000|104857600\nexit|9000\n");
    const char *screen = shell_ok("yprof report t.yprof --set text.height=18");
    assert_contains(screen, "explains little of resident memory");
    assert_contains(screen, "\nLive at the peak\n");
}

Test(overview, tells_the_end_on_the_clock_of_the_peak)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/server 1");
    const char *end = shell_ok("yprof query t.yprof 'local row = trace.processes:at(1) "
                               "return \"after \" .. yp.format(row.time + row.duration, \"time\") "
                               ".. \".\"'");
    assert_contains(shell_ok("yprof report t.yprof"), end);
}

Test(overview, of_very_many_frames_points_to_their_report)
{
    shell_ok(
        "awk 'BEGIN { print \"process|game\\ntable|frames|index|time|duration\"; "
        "for (i = 1; i <= 501000; i++) print \"row|\" i \"|\" i \"000|\" (i == 9000 ? 900 : 9); "
        "print \"exit|600000000\" }' >frames");
    play_trace("t", read_file("frames"));
    const char *screen = shell_ok("yprof report t.yprof");
    assert_contains(screen, "501,000 frames: median 9 ns, 99th percentile 9 ns, slowest 900 ns.");
    assert_contains(screen, "For why the slowest were slow, see yprof report slowest-frames.");
}

Test(overview, gives_one_figure_under_one_label)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/leaker mixed");
    json_t *summary = shell_json("yprof report t.yprof --format json");
    assert_int(json_int_at(summary, "values.not_freed_bytes"), 307000);
    /* `diff` and `budget` give this label to what is lost and the rest together. */
    cr_assert_null(strstr(shell_ok("yprof report t.yprof --set text.height=0"), "\nNot freed"));
    shell_ok("yprof record -q -o clean.yprof -- $PROGRAMS/server 1");
    shell_ok("yprof report clean.yprof --set text.detail=true >all");
    assert_contains(read_file("all"), "no leaks");
    cr_assert_null(strstr(read_file("all"), "leaked_bytes"));
}

Test(export, says_that_a_trace_is_incomplete)
{
    play_trace("cut", "process|app\nheap|malloc\nincomplete|the disk was full\nexit|9000\n");
    assert_contains(shell("yprof export trace cut.yprof -o cut.json").err, "the disk was full");
    json_t *events = json_at(shell_json("cat cut.json"), "traceEvents");
    json_t *last = json_array_get(events, json_array_size(events) - 1);
    cr_assert_str_eq(json_text_at(last, "ph"), "X");
    assert_contains(json_text_at(last, "name"), "incomplete: the disk was full");
}

Test(export, without_a_heap_names_the_tables_that_have_stacks)
{
    play_trace("t", "process|app\ntable|waits|time|duration|stack|thread\n"
                    "row|1000|2000|main;sleep\nexit|9000\n");
    assert_contains(shell("yprof export folded t.yprof").err, "no heap; use --table waits");
    assert_contains(shell("yprof export pprof t.yprof -o p").err, "no heap; use --table waits");
}

Test(markdown, keeps_names_as_text)
{
    require_command("cmark-gfm");
    play_trace("t", "process|app\nheap|malloc\nalloc|1000|0x1000|4000|1|main|@octocat\n");
    write_file(
        "names.lua",
        "local yp = require 'yprof'\n"
        "return yp.analysis { run = function(trace, opt, out)\n"
        "  local rows = {}\n"
        "  for index, name in ipairs { '@team', '#12', 'GH-12', 'www.example.com', 'a@b.example',\n"
        "    'http://example.com', '![a](b)', '<img src=x>', '*a*', '_a_', '~~a~~', '`a`', "
        "'a``b',\n"
        "    '`', 'a|b', 'a\\\\|b', 'a\\n\\n# b', '- a', '1. a', '---', '> a', ':smile:', '$a$',\n"
        "    '&amp;', '    a', 'deadbeef1', 'f(int* a, <b>c</b>)', '` `` @team', 'a\\\\' } do\n"
        "    rows[index] = { name = name, n = index }\n"
        "    out:text(name)\n"
        "    out:check(true, name .. ' and ' .. name .. '.')\n"
        "    out:value(name, name)\n"
        "  end\n"
        "  out:table('@team', rows)\n"
        "end }\n");
    shell_ok("yprof report ./names.lua t.yprof --format markdown | "
             "cmark-gfm --unsafe -e table -e autolink -e strikethrough >page");
    cr_assert_str_eq(shell_ok("grep -oE '<[a-z0-9]+' page | sort -u | tr -d '\\n'"),
                     "<code<h3<h4<li<p<table<tbody<td<th<thead<tr<ul");
    assert_int(shell_int("grep -c '<li>' page"), 2 * 29);
    assert_int(shell_int("grep -c '<td' page"), 2 * 29);
    assert_contains(read_file("page"), "<code>a|b</code></td>");
    assert_contains(read_file("page"), "<code>a\\|b</code></td>");
    /* What a code host would still find outside code spans. */
    shell_ok("sed 's|<code>[^<]*</code>||g' page >bare");
    assert_int(shell("grep -E '[@#$]|GH-|:smile|example|deadbeef' bare").status, 1);
}
