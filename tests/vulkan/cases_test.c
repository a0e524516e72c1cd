/* Our own programs, with validation below the layer. Its messages go to standard output, so equal
 * output means both equal results and no new message. */
#include <signal.h>

#include "fixture.h"

#define FIRST "1: clear image; "
#define LAST ": copy image to buffer"

TestSuite(cases, .init = use_driver);

static void check_case(const char *name, const char *passes)
{
    char command[100];
    snprintf(command, sizeof command, CASE " %s", name);
    record_unchanged(VALIDATED, command);
    if (passes)
        assert_text(pass_list(), passes);
}

/* Serialized passes on one queue follow each other: no result is that of another execution. */
static void check_times_follow(void)
{
    assert_int(
        stored_int("(function() local reached, early = 0, 0 for pass in trace.passes:rows() do "
                   "if pass.time < math.max(reached, pass.submitted) then early = early + 1 end "
                   "reached = pass.time + pass.gpu_time end return early end)()"),
        0);
}

Test(cases, validation_lies_below_the_layer)
{
    const char *chain =
        shell_ok(VALIDATED " VK_LOADER_DEBUG=layer " RECORD " --source vulkan -- " CASE
                           " multiview 2>&1 | sed -n '/vkCreateDevice layer/,$p'");
    assert_contains(chain, "VK_LAYER_YPROF_timing");
    assert_contains(strstr(chain, "VK_LAYER_YPROF_timing"), "VK_LAYER_KHRONOS_validation");
}

static bool is_tenfold(int64_t light, int64_t heavy)
{
    return 2 * heavy > 15 * light && 2 * heavy < 25 * light;
}

/* Other work can only add to a time, so the quickest run of each pass is the true one. On a busy
 * machine it may take more than 200 runs to get one undisturbed. */
Test(cases, passes_costing_1_10_10_1_read_so)
{
    static const char *const labels[] = {"light draw", "heavy draw", "light dispatch",
                                         "heavy dispatch"};
    int64_t best[] = {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX};
    bool right = false;
    for (int round = 0; round < 20 && !right; round++) {
        shell_ok("LP_NUM_THREADS=1 " RECORD " --source vulkan -- " CASE " costs");
        for (size_t i = 0; i < sizeof labels / sizeof *labels; i++) {
            const int64_t quickest = shell_int(
                "yprof query t.yprof 'trace.passes:where { label = \"%s\" }:min \"gpu_time\"'",
                labels[i]);
            best[i] = quickest < best[i] ? quickest : best[i];
        }
        right = is_tenfold(best[0], best[1]) && is_tenfold(best[2], best[3]);
    }
    cr_assert(right, "the draws took %ld and %ld ns, the dispatches %ld and %ld", best[0], best[1],
              best[2], best[3]);
    assert_int(stored_int("trace.passes:group(\"id\"):count()"), 6);
    assert_int(stored_int("trace.passes:where { serialized = true }:count()"), 802);
    assert_int(stored_int("trace.frames:sum(\"gpu_time\")"),
               stored_int("trace.passes:sum(\"gpu_time\")"));
}

Test(cases, serializing_can_be_turned_off)
{
    shell_ok(RECORD " --source vulkan --set vulkan.serialize=never -- " CASE " multiview");
    assert_int(stored_int("trace.passes:where { serialized = false }:count()"), 5);
}

Test(cases, resubmitted_buffers)
{
    check_case("resubmitted",
               FIRST "2: a; 3: a; 4: a, b, a, a; 5: a, b, a; 6: render pass 1; 7: ; 8" LAST);
    check_times_follow();
    assert_text(frame_list(), "gggggg-g");
}

Test(cases, a_repeat_in_a_device_group_batch_is_not_measured)
{
    check_case("device_group", FIRST "2: b, a, a?; 3" LAST);
}

Test(cases, submit2)
{
    check_case("submit2", FIRST "2: a; 3: a, a; 4" LAST);
    check_times_follow();
}

Test(cases, secondary_buffers)
{
#define PASSES "inside, repeated, rendering (1 color), once, repeated, secondary buffer, after; "
    check_case("secondaries", FIRST "2: " PASSES "3: " PASSES "4" LAST);
    check_times_follow();
}

Test(cases, suspended_rendering_is_one_pass)
{
#define CHAIN "dispatch 1, chain, after"
    check_case("suspended",
               FIRST "2: rendering (1 color); 3: " CHAIN "; 4: " CHAIN ", " CHAIN "; 5" LAST);
    check_times_follow();
    check_case("suspended_secondaries",
               FIRST "2: rendering (1 color); 3: rendering (1 color); 4" LAST);
}

Test(cases, multiview)
{
    check_case("multiview", FIRST "2: rendering (1 color), rendering (1 color) #2, after; 3" LAST);
    check_times_follow();
}

Test(cases, wait_before_signal)
{
    check_case("wait_before_signal", FIRST "2: a; 3: a; 4: a; 5: a; 6" LAST);
    check_times_follow();
}

Test(cases, every_kind_of_command)
{
    check_case("commands", FIRST "2: fill buffer, update buffer, copy buffer, copy buffer, "
                                 "copy buffer to image, copy image, blit image, dispatch 1, "
                                 "dispatch 1, render pass 1, render pass 1; 3" LAST);
    assert_int(stored_int("trace.passes:sum(\"bytes\")"), 1024 + 12 + 120 + 200);
    assert_int(stored_int("trace.passes:where { kind = \"transfer\" }:count()"), 9);
    assert_int(stored_int("trace.passes:where { kind = \"dispatch\" }:count()"), 2);
    assert_int(stored_int("trace.passes:where { kind = \"render\" }:count()"), 2);
}

Test(cases, threads_with_more_passes_than_one_query_pool_holds)
{
    check_case("threads", NULL);
    assert_int(stored_int("trace.passes:where { gpu_time = { min = 1 } }:count()"),
               2 + 3 * (1100 + 30));
    assert_int(stored_int("trace.passes:group(\"tid\"):count()"), 4);
    check_times_follow();
}

Test(cases, labels_nest_across_buffers_and_submissions)
{
    check_case("labels", FIRST "2: ; 3: Frame/shadows, Frame; 4: loading/mips; 5: mips; 6" LAST);
}

Test(cases, unbalanced_labels_give_one_name)
{
    shell_ok(RECORD " --source vulkan -- " CASE " unbalanced_labels");
    assert_int(
        stored_int("trace.passes:where { label = \"never ended\", kind = \"dispatch\" }:count()"),
        50);
}

Test(cases, object_names)
{
    check_case("names", FIRST "2: render pass 1, rendering (1 color), dispatch 1, fill buffer; "
                              "3: albedo, albedo, cull, counters; "
                              "4: opaque, albedo view, dispatch 1, counters; 5: counters");
    assert_int(stored_int("trace.passes:where { view = \"queue 0.0\" }:count()"), 5);
    assert_int(stored_int("trace.passes:where { view = \"graphics\" }:count()"), 9);
}

Test(cases, passes_of_one_label_differ_by_their_pipeline)
{
    check_case("pipelines", FIRST "2: shader, shader, shader; 3: shader, shader, shader; 4" LAST);
    assert_rows("trace.passes:where { label = \"shader\" }:select(\"id\", \"pipeline\")",
                "2,blur\n3,pipeline 2\n4,\n3,pipeline 2\n2,blur\n4,\n");
}

Test(cases, long_labels_stay_apart)
{
    check_case("long_labels", NULL);
    assert_int(stored_int("trace.passes:where { kind = \"dispatch\" }:group(\"label\"):count()"),
               3);
    const char *label = shell_ok("yprof query t.yprof 'trace.passes:at(4).label'");
    assert_contains(label, "é…");
    assert_contains(label, "éö\n");
}

Test(cases, layout_changes_around_a_secondary_buffer)
{
    check_case("layout_change_before_secondary",
               FIRST "2: change image layout, dispatch 1, change image layout, dispatch 1; 3" LAST);
    check_times_follow();
}

Test(cases, device_memory_is_a_heap)
{
    shell_ok(RECORD " --source malloc,vulkan -- " CASE " memory");
    assert_int(stored_int("trace:heap(\"vulkan\"):count()"), 7);
    json_t *leaks = shell_json("yprof report leaks t.yprof --set heap=vulkan --format json");
    assert_int(json_int_at(leaks, "values.leaked_bytes"), 3 << 20);
    assert_text(json_text_at(leaks, "tables.sites.0.site"), "make_forgotten");
    json_t *peak = shell_json("yprof report peak t.yprof --set heap=vulkan --format json");
    assert_int(json_int_at(peak, "values.peak_blocks"), 4);
    assert_int(json_int_at(peak, "tables.sites.0.bytes"), 16 << 20);
    assert_text(json_text_at(peak, "tables.sites.0.site"), "make_staging");
    assert_int(stored_int("trace:heap(\"vulkan\"):where { address = { min = 0 } }:count()"), 0);
}

Test(cases, the_layers_own_memory_is_not_counted)
{
    shell_ok(RECORD " --source malloc,vulkan -- " CASE " resubmitted");
    cr_assert(stored_int("trace.allocs:through(\"hook_BeginCommandBuffer\"):count() + "
                         "trace.allocs:through(\"batches_submit\"):count()") > 0);
    assert_int(stored_int("trace.allocs:where { module = \"libyprof_vulkan.so\" }:count()"), 0);
    assert_int(stored_int("trace.allocs:through(\"readback\"):count()"), 0);
    assert_int(stored_int("trace.allocs:through(\"recording_\"):count()"), 0);
}

Test(cases, a_killed_program_keeps_its_frames)
{
    assert_int(shell(RECORD " --source vulkan -- " CASE " killed").status, 128 + SIGKILL);
    assert_text(pass_list(), FIRST "2: a; 3: a?; 4: a?; 5: a?");
    assert_text(frame_list(), "gg---");
}

Test(cases, the_last_times_are_read_at_exit)
{
    check_case("never_destroyed", FIRST "2: a");
}

Test(cases, each_process_counts_its_own_frames)
{
    shell_ok(RECORD " --source vulkan -- sh -c '" CASE " submit2 & " CASE " submit2; wait'");
    assert_int(stored_int("trace.frames:group(\"pid\"):where { count = 4 }:count()"), 2);
    assert_int(stored_int("trace.frames:max(\"index\")"), 4);
}

Test(cases, frames_of_a_program_that_never_presents_show_while_it_runs)
{
    shell_ok(RECORD " --source vulkan -- " CASE " service & for try in $(seq 200); do sleep 0.1; "
                    "yprof query t.yprof 'trace.frames:count()' >count && break; done; "
                    "touch stop; kill -0 $! && wait $!");
    cr_assert(shell_int("cat count") > 1);
}

Test(cases, the_programs_own_frames_define_the_boundaries)
{
    check_case("client_frames", "1: a, own; 2: a, a, own; 3: a, a, a, own");
    const int64_t in_frames =
        stored_int("trace.passes:where { label = \"a\", frame = { min = 1 } }:sum(\"gpu_time\")");
    assert_int(stored_int("trace.frames:sum(\"gpu_time\")"), in_frames);
    json_t *passes = json_at(stored_report("frames"), "tables.passes");
    assert_int(json_array_size(passes), 2);
    assert_text(json_text_at(passes, "0.origin"), "client");
    assert_int(json_int_at(passes, "1.total"), in_frames);
    cr_assert(json_number_value(json_at(passes, "1.share")) == 1);
}

Test(cases, a_slow_frame_is_traced_to_the_earlier_pass_that_it_waited_for)
{
    shell_ok(RECORD " --source vulkan -- " CASE " late_wait");
    json_t *report = stored_report("slowest-frames --set top=30");
    assert_text(json_text_at(first_of_frame(report, "tables.frames", 13), "bound"), "GPU");
    json_t *pass = first_of_frame(report, "tables.passes", 13);
    assert_text(json_text_at(pass, "label"), "simulate");
    assert_int(json_int_at(pass, "submitted_in"), 12);
}

Test(cases, passes_outside_any_frame_are_kept)
{
    shell_ok(RECORD " --source vulkan --set vulkan.frames=present -- " CASE " submit2");
    assert_int(stored_int("trace.passes:where { gpu_time = { min = 1 } }:count()"), 5);
    assert_int(stored_int("trace.passes:where { frame = { min = 0 } }:count()"), 0);
    assert_int(shell("yprof query t.yprof 'trace.frames:count()'").status, 2);
}

Test(cases, a_program_without_vulkan_is_reported)
{
    const outcome result = shell(RECORD " --source vulkan -- true");
    assert_int(result.status, 0);
    assert_contains(result.err, "the layer was never loaded");
    assert_int(shell("yprof report peak t.yprof --set heap=vulkan").status, 2);
}

Test(cases, the_users_search_paths_stay)
{
    assert_contains(
        shell_ok("XDG_DATA_DIRS=/a:/b " RECORD " --source vulkan -- printenv XDG_DATA_DIRS"),
        "/lib/yprof:/a:/b\n");
    record_unchanged("VK_LAYER_PATH=/nowhere", CASE " submit2");
    assert_int(stored_int("trace.frames:count()"), 4);
}

Test(cases, the_layer_is_idle_where_nothing_records)
{
    const char *alone = shell_ok(CASE " secondaries");
    const outcome layered =
        shell("XDG_DATA_DIRS=\"$BUILD/lib/yprof\" VK_LOADER_DEBUG=layer " CASE " secondaries");
    assert_contains(layered.err, "VK_LAYER_YPROF_timing");
    assert_text(layered.out, alone);
}

Test(cases, a_chosen_end_of_frames_that_never_comes_is_reported)
{
    assert_contains(
        shell(RECORD " --source vulkan --set vulkan.frames=boundary -- " CASE " submit2").err,
        "no boundary ended a frame");
    const outcome ended =
        shell(RECORD " --source vulkan --set vulkan.frames=submit -- " CASE " submit2");
    assert_int(ended.status, 0);
    cr_assert_null(strstr(ended.err, "ended a frame"), "%s", ended.err);
}
