/* Devices that lavapipe is not, through the faking layer. */
#include "fixture.h"

TestSuite(faked, .init = use_driver);

static void check_wrap(const char *fake)
{
    char *line = (char *)shell_ok(
        "FAKE=%s " FAKED " " RECORD " --source vulkan -- " CASE " multiview", fake);
    json_t *passes = shell_json("yprof query t.yprof trace.passes --format json");
    const int64_t end = stored_int("trace:info().duration");
    assert_int(json_array_size(passes), 5);
    size_t i = 0;
    json_t *pass = NULL;
    json_array_foreach (passes, i, pass) {
        line = strstr(line, "true ");
        cr_assert(line);
        const int64_t truth = strtoll(line + strlen("true "), &line, 10);
        const int64_t measured = json_int_at(pass, "gpu_time");
        const int64_t time = json_int_at(pass, "time");
        cr_assert(llabs(measured - truth) <= 4, "%ld ns, not %ld", measured, truth);
        cr_assert(time >= json_int_at(pass, "submitted") && time + measured <= end);
    }
}

/* The counter wraps between the calibration and the first pass. */
Test(faked, counter_wrap_and_another_period)
{
    check_wrap("wrap");
}

/* It wraps inside the first pass. */
Test(faked, counter_wrap_without_calibration)
{
    check_wrap("wrap,uncalibrated");
}

static void check_nothing_measured(const char *environment)
{
    record_unchanged(environment, CASE " submit2");
    assert_text(pass_list(), "1: clear image?; 2: a?; 3: a?, a?; 4: copy image to buffer?");
    assert_text(frame_list(), "----");
}

Test(faked, no_valid_bits)
{
    check_nothing_measured("FAKE=no_bits " FAKED);
}

Test(faked, a_transfer_only_family)
{
    check_nothing_measured("FAKE=transfer_only " FAKED);
}

Test(faked, no_query_pool)
{
    check_nothing_measured("FAKE=no_queries " FAKED);
}

Test(faked, nothing_stands_between_suspension_and_resumption)
{
    record_unchanged(FAKED, CASE " suspended");
    assert_text(frame_list(), "ggggg");
    record_unchanged(FAKED, CASE " suspended_secondaries");
    assert_text(frame_list(), "gggg");
}

Test(faked, device_loss)
{
    assert_text(shell_ok("FAKE=lost " FAKED " " RECORD " --source vulkan -- " CASE " failures"),
                "0 -4 -4 ");
    assert_text(pass_list(), "1: clear image; 2: a; 3: open?");
    assert_text(frame_list(), "gg-");
    assert_contains(shell_ok("yprof query t.yprof 'trace:info().reasons[1]'"), "device was lost");
}

/* Each of the program's submissions is followed by one of the layer's. */
Test(faked, a_refused_submission_leaves_no_pass_or_label)
{
    assert_text(shell_ok("FAKE=refuse=5 " FAKED " " RECORD " --source vulkan -- " CASE " failures"),
                "0 -1 0 ");
    assert_text(pass_list(), "1: clear image; 2: a; 3: c");
}

Test(faked, a_refusal_of_the_layers_own_submission_costs_only_its_times)
{
    assert_text(shell_ok("FAKE=refuse=4 " FAKED " " RECORD " --source vulkan -- " CASE " failures"),
                "0 0 0 ");
    assert_text(pass_list(), "1: clear image; 2: a?; 3: open; 4: open/c");
}

Test(faked, one_buffer_on_two_queues_at_once_is_not_measured)
{
    record_unchanged("FAKE=two_queues " FAKED, CASE " two_queues");
    assert_text(pass_list(), "1: clear image; 2: shared?; 3: shared?; 4: own; 5: shared; "
                             "6: copy image to buffer");
    assert_int(stored_int("trace.passes:where { view = \"queue 0.1\" }:count()"), 3);
}

Test(faked, frame_boundaries)
{
    shell_ok("FAKE=two_queues " FAKED " " RECORD
             " --source vulkan --set vulkan.frames=boundary -- " CASE " boundaries");
    assert_text(pass_list(), "1: clear image, first, end, late; 2: early, end; 3: reused, end");
}

/* Each of the layer's allocations fails in turn. The program computes the same, or learns
 * VK_ERROR_OUT_OF_HOST_MEMORY from a call that may say so. */
static void check_failed_allocations(const char *name)
{
    const char *alone = shell_ok(CASE " %s", name);
    for (int nth = 1;; nth++) {
        const outcome result =
            shell("rm -f refused; " RECORD " --source vulkan -- sh -c 'FAIL_AT=%d LD_PRELOAD=\""
                  "$LD_PRELOAD $BUILD/tests/vulkan/libfailing_malloc.so\" exec " CASE " %s'",
                  nth, name);
        cr_assert(result.status ? result.status == 1 && strstr(result.err, ": error -1\n")
                                : strcmp(result.out, alone) == 0,
                  "allocation %d: status %d: %s", nth, result.status, result.err);
        if (shell("test -e refused").status != 0) {
            cr_assert(nth > 20 && result.status == 0);
            return;
        }
        assert_contains(shell_ok("yprof query t.yprof 'trace:info().reasons[1]'"), "out of memory");
    }
}

Test(faked, the_layer_outlives_a_lack_of_memory_while_recording)
{
    check_failed_allocations("secondaries");
}

Test(faked, the_layer_outlives_a_lack_of_memory_while_submitting)
{
    check_failed_allocations("submit2");
}
