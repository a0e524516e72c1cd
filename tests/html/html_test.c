/* Makes pages, for scenarios.js to use in a browser. */
#include <yprof/support/memory.h>

#include "reports/scripted.h"

TestSuite(html, .timeout = 600);

enum { LARGEST_PAGE = 5000000 };

/* Peak: 10 MiB at 300 ms, in load (6), decode (3) and log (1), which is leaked. */
static void play_app(const char *name, int decode_mib, const char *more)
{
    char *script = yprof_format("process|./app --level 3\n"
                                "heap|malloc\n"
                                "alloc|100000000|0x10000000|0x600000|1|main|start|load\n"
                                "alloc|200000000|0x20000000|0x100000|1|main|log@/lib/liblog.so\n"
                                "alloc|300000000|0x30000000|0x%d00000|1|main|start|decode\n"
                                "free|400000000|0x10000000\n"
                                "free|500000000|0x30000000\n"
                                "alloc|600000000|0x30000000|0x200000|1|main|draw|decode\n"
                                "free|700000000|0x30000000\n"
                                "%s"
                                "table|counters|name|time|value|thread\n"
                                "row|resident|0|0xc00000\n"
                                "table|marks|time|name|thread\n"
                                "row|650000000|level loaded\n"
                                "table|gcs|index|time\n"
                                "row|1|400000000\nrow|2|500000000\n"
                                "exit|1000000000\n",
                                decode_mib, more);
    play_trace(name, script);
    free(script);
}

static void browse_page(const char *scenario)
{
    static const char *const browsers[] = {"chromium", "firefox-esr"};
    require_command("node");
    cr_assert(shell_int("wc -c < page.html") < LARGEST_PAGE);
    for (size_t i = 0; i < YPROF_COUNT(browsers); i++) {
        require_command(browsers[i]);
        shell_ok("timeout 280 node \"$SOURCE/tests/html/scenarios.js\" %s %s page.html",
                 browsers[i], scenario);
    }
}

static void browse(const char *scenario, const char *command)
{
    shell_ok("yprof %s --format html -o page.html", command);
    browse_page(scenario);
}

Test(html, overview)
{
    play_app("app", 3, "");
    browse("chart,flame,keyboard,moments,callers,themes,offline", "report app.yprof");
}

Test(html, a_click_finds_a_short_spike)
{
    play_trace("spike", "process|spike\n"
                        "heap|malloc\n"
                        "alloc|1000|0x1000|0x100000|1|main|steady\n"
                        "alloc|352000000|0x10000000|0xc800000|1|main|spike\n"
                        "free|352001000|0x10000000\n"
                        "table|counters|name|time|value|thread\n"
                        "row|resident|0|0x80000000\n"
                        "exit|1000000000\n");
    browse("spike", "report spike.yprof");
    shell_ok("yprof report peak spike.yprof --set from=500ms --format html -o late.html");
    browse("timeline", "report timeline spike.yprof");
}

Test(html, a_search_sees_what_was_merged)
{
    play_trace("crowd", shell_ok("echo 'process|crowd'; echo 'heap|malloc'\n"
                                 "for i in {1..6000}; do\n"
                                 "  echo \"alloc|$i|$((i << 12))|1000|1|main|site_$i|shared_$i\"\n"
                                 "done\n"
                                 "echo 'alloc|7000|0x10|7|1|main|tiny_leak'; echo 'exit|9000'"));
    browse("crowd", "report crowd.yprof");
}

Test(html, long_names_keep_their_ends_and_stay_apart)
{
    play_trace(
        "long",
        shell_ok("echo 'process|long'; echo 'heap|malloc'; i=0\n"
                 "arguments=$(printf 'std::map<int, long>, %%.0s' {1..150})\n"
                 "for last in int long; do\n"
                 "  for method in insert_entry:40000 rebuild_index:20000 grow_buckets:10000\n"
                 "  do name=\"engine::Cache<$arguments$last>::${method%%:*}(int)\"\n"
                 "    echo \"alloc|$((++i))|$((i << 20))|${method#*:}|1|main|$name\"\n"
                 "  done\n"
                 "done; echo 'exit|9000'"));
    browse("longNames", "report long.yprof");
}

Test(html, instances_of_a_template_say_where_they_differ)
{
    play_trace("alike",
               shell_ok("echo 'process|alike'; echo 'heap|malloc'; i=0\n"
                        "arguments=$(printf 'std::string, %%.0s' {1..10})\n"
                        "for last in int 'int const' 'int, char' long 'pair<int>' 'pair[2]'; do\n"
                        "  name=\"Cache<$arguments$last>::put()\"\n"
                        "  echo \"alloc|$((++i))|$((i << 20))|$((9000 - i))|1|main|$name\"\n"
                        "done; echo 'exit|9000'"));
    browse("alikeNames", "report alike.yprof");
}

Test(html, a_stretch_of_cpu_time)
{
    play_trace(
        "busy",
        shell_ok("echo 'process|busy'\n"
                 "echo 'table|cpu|time|duration|stack|thread|own|stalled|preempted|estimated'\n"
                 "for i in {1..900}; do\n"
                 "  echo \"row|${i}000000|$((i * 1000))|main;step_$((i / 100))||0|0|0|0\"\n"
                 "  echo \"row|${i}000001|100000|main;app+0x$((i %% 7))||0|0|0|0\"\n"
                 "done; echo 'exit|1000000000'"));
    browse("cpu", "report cpu busy.yprof");
}

Test(html, the_overview_has_losses_holders_cpu_time_and_waits)
{
    shell_ok("yprof record -q -o all.yprof --source malloc,cpu,waits -- $PROGRAMS/all_sorts");
    browse("allSorts,rowsOpen", "report all.yprof");
}

Test(html, the_rows_of_every_report_open)
{
    shell_ok("yprof record -q -o all.yprof --source malloc,cpu,waits -- $PROGRAMS/all_sorts");
    write_file(
        "all.lua",
        "local yp, reports = require 'yprof', {}\n"
        "local names = 'peak leaks holders hotspots lifetimes reuse resident cpu waits stacks'\n"
        "for name in names:gmatch '%S+' do\n"
        "  reports[#reports + 1] = yp.report(name) {}\n"
        "end\n"
        "return yp.session { open = 'all.yprof', reports = reports,\n"
        "  sinks = { yp.sink 'html' { path = 'page.html' } } }\n");
    shell_ok("yprof-host --config all.lua");
    browse_page("rowsOpen");
}

Test(html, types_open_to_their_callers)
{
    shell_ok("yprof import -q -o t.yprof \"$SOURCE/tests/heapprof/recordings/small.heapprof\"");
    write_file("all.lua", "local yp = require 'yprof'\n"
                          "return yp.session { open = 't.yprof',\n"
                          "  reports = { yp.report 'types' {}, yp.report 'gc' {} },\n"
                          "  sinks = { yp.sink 'html' { path = 'page.html' } } }\n");
    shell_ok("yprof-host --config all.lua");
    browse_page("rowsOpen");
}

Test(html, managed_types_keep_their_ends)
{
    play_trace("t", "process|app\nheap|malloc\n"
                    "alloc|1000|0x1000|300|1|IKVM.Reflection.Metadata.Tables.FieldTable[]\n"
                    "alloc|1000|0x2000|200|1|System.Generic.List`1[System.Int32]\n"
                    "alloc|1000|0x3000|100|1|libsomething-long.so.6+0x123456\n"
                    "exit|9000\n");
    browse("typeNames", "report t.yprof");
}

Test(html, comparison)
{
    play_app("old", 3, "alloc|800000000|0x40000000|0x100000|1|main|gone\n");
    play_app("new", 1, "alloc|800000000|0x40000000|0x200000|1|main|added.isra.0\n");
    browse("comparison", "diff old.yprof new.yprof");
}

Test(html, frames)
{
    play_trace("game",
               shell_ok("cat <<END\n"
                        "process|game\n"
                        "table|frames|index|time|duration|gpu_time|thread\n"
                        "$(for i in {1..100}; do ms=$((i == 20 ? 30 : i == 100 ? 50 : 10))\n"
                        "  echo \"row|$i|${i}0000000|${ms}000000\"; done)\n"
                        "table|passes|frame|time|label|origin|gpu_time|duration|view|thread\n"
                        "row|20|200000000|sky|layer|9000000\n"
                        "row|50|500000000|water|layer|1000000\n"
                        "row|100|1000000000|shadow|layer|40000000\n"
                        "heap|malloc\n"
                        "alloc|205000000|0x1000|4096|1|main|load_chunk\n"
                        "alloc|505000000|0x3000|512|1|main|tick\n"
                        "exit|2000000000\n"
                        "END"));
    browse("frames", "report game.yprof");
}

Test(html, bars_beside_a_long_frame_stay_apart)
{
    play_trace(
        "game",
        shell_ok("echo 'process|game'; echo 'table|frames|index|time|duration|gpu_time|thread'\n"
                 "for i in {1..21}; do\n"
                 "  ms=$((i == 11 ? 1700 : 10)); echo \"row|$i|$((start))000000|${ms}000000\"\n"
                 "  start=$((start + ms))\n"
                 "done; echo 'exit|2000000000'"));
    browse("unevenFrames", "report frames game.yprof");
}

Test(html, a_page_with_frames_says_once_that_the_trace_is_incomplete)
{
    play_trace("game", "process|game\n"
                       "table|frames|index|time|duration|gpu_time|thread\n"
                       "row|1|1000|1000\nrow|2|2000|1000\n"
                       "incomplete|the disk was full\n");
    static const char *const reports[] = {"summary", "frames", "slowest-frames"};
    for (size_t i = 0; i < YPROF_COUNT(reports); i++)
        assert_int(shell_int("yprof report %s game.yprof --format html | "
                             "grep -o 'The trace is incomplete' | wc -l",
                             reports[i]),
                   1);
}

Test(html, any_frame_opens_to_its_waits)
{
    shell_ok("yprof record -q --source malloc,cpu,waits -o game.yprof -- $PROGRAMS/slow_frame");
    shell_ok("yprof report game.yprof --format html -o overview.html");
    browse("timedFrames", "report slowest-frames game.yprof --set frame=42");
}

Test(html, frames_of_two_processes)
{
    shell_ok("yprof record -q -o two.yprof -- sh -c '$PROGRAMS/slow_frame; $PROGRAMS/slow_frame'");
    shell_ok("yprof report frames two.yprof --format html -o frames.html");
    browse("processes", "report slowest-frames two.yprof --set threshold=150ms");
}

Test(html, custom_report)
{
    play_app("app", 3, "");
    browse("sections,tables", "report \"$SOURCE/tests/html/sections.lua\" app.yprof");
}

Test(html, large_sections_are_bounded)
{
    play_app("app", 3, "");
    browse("bounded", "report \"$SOURCE/tests/html/sections.lua\" app.yprof --set large=true");
}

Test(html, names_stay_text)
{
    play_hostile_trace();
    assert_plain(
        shell_ok("yprof report hostile.yprof --format html | sed -n '/id=.data/,/^<scr/p'"));
    browse("hostile", "report hostile.yprof");
}

Test(html, a_real_program_with_many_stacks)
{
    require_command("/usr/bin/python3");
    shell_ok("sh \"$SOURCE/tests/workloads/python.sh\" yprof record -q -o python.yprof --");
    shell_ok("yprof report python.yprof --format json > figures.json");
    browse("exact", "report python.yprof");
}

Test(html, every_report_renders)
{
    play_app("app", 3, "");
    write_file("all.lua",
               "local yp, reports = require 'yprof', {}\n"
               "for name in ('peak leaks hotspots lifetimes reuse growth'):gmatch '%S+' do\n"
               "  reports[#reports + 1] = yp.report(name) {}\n"
               "end\n"
               "return yp.session { open = 'app.yprof', reports = reports,\n"
               "  sinks = { yp.sink 'html' { path = 'all.html' } } }\n");
    shell_ok("yprof-host --config all.lua");
    assert_int(
        shell("yprof report budget app.yprof --set peak=1MiB --format html -o budget.html").status,
        1);
    browse("others", "query app.yprof trace.allocs");
}

Test(html, the_page_carries_the_librarys_licence)
{
    play_app("app", 3, "");
    assert_contains(shell_ok("yprof report app.yprof --format html"),
                    "Permission is hereby granted");
    assert_contains(shell("yprof report app.yprof --format html --set html.rows=0").err,
                    "at least 1");
}
