/* What reaches the trace. */
#include "support/stored.h"

static void record(const char *name)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/client_cases %s", name);
}

Test(client, every_part_of_a_frame_is_recorded)
{
    record("everything");
    assert_rows(
        "trace.frames:select(\"index\", \"duration\", \"gpu_time\", \"origin\", \"width\", "
        "\"height\", \"max_bounces\", \"scene_revision\", \"flags\", \"shapes\", \"lights\")",
        "1,16000000,27500,client,640,480,3,77,5,120,4\n"
        "2,17000000,,client,640,480,3,78,,,\n");
    assert_rows("trace.frames:select(\"scene_pipeline\", \"game_pipeline\", \"scene_batched\", "
                "\"game_batched\", \"scene_effects\", \"game_effects\", \"unfinished\")",
                "6,9,true,false,,bloom,false\n,,,,,,false\n");
    assert_rows(
        "trace.frames:select(\"draws\", \"scale\", \"level\", \"time_integer\", \"draws_text\")",
        "9223372036854775807,0.5,cave,8,\n,,,,many\n");
    assert_rows("trace.passes:sort(\"duration\"):select(\"frame\", \"view\", \"id\", \"label\", "
                "\"kind\", \"duration\", \"gpu_time\", \"bytes\", \"source\", \"symbol\")",
                "1,scene,1,shadows,builtin,10000,8000,100,,\n"
                "1,game,7,pass 7,builtin,20000,15500,200,,\n"
                "1,game,7,pass 7,builtin,30000,,300,,\n"
                "1,scene,,outline,custom,40000,4000,400,outline.glsl,main\n"
                "1,game,,cull,cpu,50000,,,,\n"
                "1,scene,,skin,cpu,60000,,600,skin.c,skin_meshes\n");
    assert_rows("trace.batches:select(\"frame\", \"view\", \"first\", \"passes\", \"duration\", "
                "\"gpu_time\", \"bytes\")",
                "1,game,1,2,50000,15500,500\n");
    assert_int(stored_int("trace.allocs:count()"), 0);
}

Test(client, allocations_know_their_frame)
{
    record("hitches");
    assert_int(stored_int("trace.allocs:count()"), 100);
    assert_int(
        stored_int("(function() local same = 0 for row in trace.allocs:each() do "
                   "same = same + (row.frame == row.bytes and 1 or 0) end return same end)()"),
        100);
}

Test(client, a_frame_holds_what_happened_while_it_was_open)
{
    record("stated_times");
    assert_rows("trace.allocs:select(\"bytes\", \"frame\")", "1,1\n100,\n2,2\n100,\n");
    json_t *report = stored_report("slowest-frames --set threshold=0");
    assert_int(json_int_at(report, "tables.frames.0.allocated"), 2);
    assert_int(json_int_at(report, "tables.frames.1.allocated"), 1);
}

Test(client, what_is_open_at_a_crash_is_recorded)
{
    assert_int(shell("yprof record -q -o t.yprof -- $PROGRAMS/client_cases crash").status, 137);
    assert_rows("trace.frames:select(\"width\", \"unfinished\")", "800,true\n");
    assert_rows("trace.passes:select(\"frame\", \"label\")", "1,last\n");
    assert_rows("trace.spans:select(\"id\", \"name\", \"parent\", \"unfinished\")",
                "1,outer,,true\n2,inner,1,true\n");
    assert_rows("trace.allocs:select(\"bytes\", \"frame\", \"span\")", "4321,1,inner\n");
    assert_contains(shell_ok("yprof report slowest-frames t.yprof --set threshold=0"),
                    "Frame 1 never ended");
}

Test(client, a_forked_child_counts_its_own_frames)
{
    record("forks");
    assert_rows("trace.frames:sort(\"width\"):select(\"image\", \"index\", \"width\")",
                "1,1,1\n1,2,2\n2,1,3\n");
    assert_rows("trace.spans:select(\"image\", \"name\")", "1,parent\n");
    assert_rows("trace:heap(\"arena\"):group(\"image\")", "1,1,20\n2,1,30\n");
    assert_rows("trace.samples:sort(\"bytes\"):select(\"image\", \"timeline\", \"bytes\")",
                "1,line,20\n2,line,30\n");
}

Test(client, spans_nest_within_their_thread)
{
    record("spans");
    assert_rows("trace.allocs:where{site = \"allocate\"}:group(\"span\")",
                "parse,4000,4008000\nrequest,8000,8008000\n,4,4012\n");
    assert_int(stored_int("trace.spans:where{unfinished = false}:count()"), 8001);
    assert_int(stored_int("#trace.spans:at(1).name"), 2047);
    assert_rows("trace.marks:select(\"id\", \"name\", \"thread\")", "1,start,main\n2,stop,main\n");
}

Test(client, pools_are_heaps)
{
    record("pools");
    assert_rows("trace:heap(\"arena\"):select(\"bytes\", \"reused\", \"leaked\", \"site\")",
                "100,0,false,arena_take\n200,0,false,arena_take\n50,0,true,arena_take\n"
                "70,70,false,arena_take\n");
    assert_int(json_int_at(stored_report("peak --set heap=arena"), "values.peak_bytes"), 350);
    assert_int(stored_int("trace:heap(\"malloc pool\"):sum(\"bytes\")"), 9);
    assert_int(stored_int("trace.allocs:count()"), 0);
}

Test(client, an_address_belongs_to_the_last_pool_that_allocated_it)
{
    record("block_between_pools");
    assert_rows("trace:heap(\"arena\"):select(\"bytes\", \"leaked\")", "10,false\n20,true\n");
    assert_rows("trace:heap(\"other\"):select(\"bytes\", \"leaked\")", "30,true\n");
}

Test(client, works_across_cxx_and_shared_libraries)
{
    shell_ok("$PROGRAMS/client_cxx && yprof record -q -o t.yprof -- $PROGRAMS/client_cxx");
    assert_rows("trace.spans:select(\"name\", \"parent\", \"unfinished\")",
                "outer,,false\nlibrary,1,false\n");
    assert_rows("trace.passes:select(\"frame\", \"label\")", "1,library\n");
    assert_int(stored_int("trace.marks:during(trace.spans):count()"), 0);
}

Test(client, needs_no_other_source_and_can_be_left_out)
{
    shell_ok("yprof record -q -o t.yprof --source client -- $PROGRAMS/client_cases hitches");
    assert_int(json_int_at(stored_report("slowest-frames"), "values.slow_frames"), 3);
    shell_ok("yprof record -q -o off.yprof --set client.enabled=false -- $PROGRAMS/client_cases "
             "hitches");
    const outcome report = shell("yprof report frames off.yprof");
    assert_int(report.status, 2);
    assert_contains(report.err, "client");
    assert_int(shell_int("yprof query off.yprof 'trace.allocs:count()'"), 100);
}

Test(client, damaged_records_are_counted_as_lost)
{
    shell("yprof record -q -o t.yprof -- $PROGRAMS/client_cases garbage");
    assert_int(stored_int("trace:info().lost_events"), 6);
    assert_rows("trace.frames:select(\"index\", \"duration\")", "1,1000\n");
}
