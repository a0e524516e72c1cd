#include "attach/commands.h"
#include "support/display.h"

#define CASES "\"$PROGRAMS/opengl_cases\" "
#define RECORD_GL RECORD "--source opengl "

static void use_llvmpipe(void)
{
    start_display();
    setenv("LIBGL_ALWAYS_SOFTWARE", "1", 1);
    setenv("LP_NUM_THREADS", "2", 1);
    setenv("MESA_SHADER_CACHE_DISABLE", "true", 1);
}

TestSuite(opengl, .init = use_llvmpipe);

/* A letter for each frame: g if it has a GPU time, else -. */
static void assert_frames(const char *expected)
{
    const char *marks = query("(function() local marks = \"=\" for frame in trace.frames:rows() do "
                              "marks = marks .. (frame.gpu_time and \"g\" or \"-\") end "
                              "return marks .. \"=\" end)()");
    char wanted[64];
    snprintf(wanted, sizeof wanted, "=%s=\n", expected);
    cr_assert_str_eq(marks, wanted, "the frames are %s, not %s", marks, wanted);
    assert_complete();
}

static int64_t of_frame(int index, const char *column)
{
    return shell_int("yprof query t.yprof 'trace.frames:where{index = %d}:rows()().%s'", index,
                     column);
}

Test(opengl, each_swap_ends_a_frame)
{
    static const char *const apis[] = {"glx", "core", "gles", "damage"};
    for (size_t i = 0; i < sizeof apis / sizeof *apis; i++) {
        shell_ok(RECORD_GL "-- " CASES "plain %s", apis[i]);
        assert_frames("-ggggg");
    }
    assert_int(of_frame(3, "time"), of_frame(2, "time") + of_frame(2, "duration"));
    assert_contains(shell_ok("yprof report frames t.yprof"), "6 frames");
}

Test(opengl, a_program_may_delete_names_that_it_does_not_own)
{
    shell_ok(RECORD_GL "-- " CASES "stale_names core");
    assert_frames("-ggggg");
}

Test(opengl, libraries_may_come_at_run_time)
{
    for (int egl = 0; egl < 2; egl++) {
        shell_ok(RECORD "--frames -- \"$PROGRAMS/opengl_loader\" \"$PROGRAMS/libopengl_module.so\" "
                        "plain %s",
                 egl ? "gles" : "glx");
        assert_frames("-ggggg");
    }
}

Test(opengl, gpu_time_is_the_work_and_not_the_sleep)
{
    shell_ok(RECORD "--source opengl,waits --set waits.threshold=50us -- " CASES "hitches core");
    for (int heavy = 4; heavy <= 6; heavy += 2) {
        cr_assert_gt(of_frame(heavy, "gpu_time"), of_frame(heavy, "duration") / 3);
        cr_assert_leq(of_frame(heavy, "gpu_time"), of_frame(heavy, "duration"));
    }
    for (int asleep = 8; asleep <= 9; asleep++)
        cr_assert_lt(of_frame(asleep, "gpu_time"), of_frame(asleep, "duration") / 2);

    assert_int(query_int("trace.waits:where{call = \"glLinkProgram\", kind = \"compile\", "
                         "site = \"build_program\"}:count()"),
               2);
    assert_int(query_int("trace.waits:where{call = \"glFinish\", frame = 6}:count()"), 1);
    /* The swap waits on a condition, which is not counted again. */
    assert_int(query_int("trace.waits:where{call = \"glXSwapBuffers\", frame = 4}:count()"), 1);
    assert_int(query_int("trace.waits:where{call = \"pthread_cond_wait\", frame = 4, "
                         "tid = trace.frames:rows()().tid}:count()"),
               0);
}

Test(opengl, the_swap_is_a_wait_without_that_source)
{
    shell_ok(RECORD_GL "-- " CASES "hitches gles");
    assert_int(query_int("trace.waits:where{call = \"eglSwapBuffers\", kind = \"present\", "
                         "site = \"rig_swap\", frame = 4}:count()"),
               1);
}

Test(opengl, each_context_has_its_own_time)
{
    shell_ok(RECORD_GL "-- " CASES "two_windows glx");
    assert_frames("--gggggg");
    const int64_t heavy = of_frame(4, "gpu_time") + of_frame(6, "gpu_time");
    cr_assert_lt(of_frame(5, "gpu_time") + of_frame(7, "gpu_time"), heavy / 2);
}

Test(opengl, contexts_come_and_go)
{
    for (int egl = 0; egl < 2; egl++) {
        shell_ok(RECORD_GL "-- " CASES "reopened %s", egl ? "gles" : "core");
        assert_frames("-gg-gg-gg-gg");
    }
}

Test(opengl, a_display_closes_with_no_stamp_under_way)
{
    shell_ok("cc -D_GNU_SOURCE -shared -fPIC -o late.so $SOURCE/tests/opengl/late_rasteriser.c");
    shell_ok(RECORD_GL "-- timeout 120 env LD_PRELOAD=\"$PWD/late.so\" " CASES "reopened core");
    assert_frames("-gg-gg-gg-gg");
}

Test(opengl, the_programs_queries_errors_and_bindings_stay)
{
    shell_ok(CASES "own_state glx && " RECORD_GL "-- " CASES "own_state glx");
    /* A display list is open when frame 8 ends and 9 begins. */
    assert_frames("-gggggg--g");
}

Test(opengl, a_failed_call_keeps_its_error)
{
    shell_ok(CASES "failed_swap gles && " RECORD_GL "-- " CASES "failed_swap gles");
    assert_frames("-g-g");
}

Test(opengl, frames_need_no_timer_queries)
{
    shell_ok("MESA_GL_VERSION_OVERRIDE=2.1 MESA_EXTENSION_OVERRIDE=-GL_ARB_timer_query " RECORD_GL
             "-- " CASES "plain glx");
    assert_frames("------");
    shell_ok("MESA_EXTENSION_OVERRIDE=-GL_EXT_disjoint_timer_query " RECORD_GL "-- " CASES
             "plain gles");
    assert_frames("------");
    shell_ok(RECORD_GL "--set opengl.gpu_time=false -- " CASES "plain glx");
    assert_frames("------");
}

Test(opengl, marked_frames_take_over_and_get_the_gpu_time)
{
    shell_ok(RECORD_GL "-- " CASES "marked glx");
    assert_frames("ggg");
    assert_int(query_int("trace.frames:where{origin = \"client\"}:count()"), 3);
}

Test(opengl, zink_is_counted_once)
{
    require_plugin("vulkan");
    shell_ok("MESA_LOADER_DRIVER_OVERRIDE=zink GALLIUM_DRIVER=zink " RECORD
             "--source opengl,vulkan -- " CASES "plain glx");
    cr_assert_gt(query_int("trace:heap(\"vulkan\"):count()"), 0);
    assert_int(query_int("trace.frames:count()"), 6);
    assert_int(query_int("trace.frames:where{origin = \"opengl\"}:count()"), 6);
}

Test(opengl, a_program_without_it_gets_a_warning_and_no_library)
{
    const outcome run = shell(RECORD_GL "-- grep -c 'libGL\\|libEGL\\|libX11' /proc/self/maps");
    cr_assert_str_eq(run.out, "0\n");
    assert_contains(run.err, "swapped no buffers");
}

#ifndef __SANITIZE_ADDRESS__ /* its allocator is not safe in the tracer, a fork of the host */
Test(opengl, attaching_starts_at_the_next_swap)
{
    require_ptrace();
    shell_ok(FUNCTIONS "serve " CASES "serve glx; for round in 1 2; do attach --source opengl; "
                       "ask a; ask b; detach; ask c; done");
    assert_frames("ggggg");
}
#endif
