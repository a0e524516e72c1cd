/* Exact times, on the model of a pipelined GPU. */
#include "fixture.h"

TestSuite(model, .init = use_driver);

/* The passes and the GPU time of frame 2, in both modes. */
static void check_frame(const char *name, const char *passes, int64_t milliseconds)
{
    static const char *const modes[] = {"never", "always"};
    for (size_t i = 0; i < sizeof modes / sizeof *modes; i++) {
        shell_ok("FAKE=model,uncalibrated " FAKED " " RECORD
                 " --source vulkan --set vulkan.serialize=%s -- " CASE " %s",
                 modes[i], name);
        assert_rows("trace.passes:where { frame = 2 }:select(\"label\", \"kind\", \"gpu_time\")",
                    passes);
        assert_int(stored_int("trace.frames:at(2).gpu_time"), milliseconds * 1000000);
    }
}

Test(model, light_passes_after_a_heavy_one_keep_their_own_time)
{
    check_frame("heavy_then_light",
                "dispatch 1,dispatch,20000000\n"
                "dispatch 1,dispatch,1000000\n"
                "dispatch 1,dispatch,1000000\n"
                "dispatch 1,dispatch,1000000\n",
                23);
}

Test(model, shader_objects_and_newer_commands)
{
    check_frame("newer_commands",
                "cheap,dispatch,1000000\n"
                "shader,dispatch,9000000\n"
                "shader,dispatch,8000000\n"
                "generated commands,dispatch,7000000\n"
                "trace rays 1,dispatch,6000000\n"
                "copy memory indirect,transfer,5000000\n"
                "build micromaps,dispatch,4000000\n",
                40);
}

Test(model, commands_that_no_header_has)
{
    check_frame("future_commands",
                "simulate weather,other,153000000\n"
                "painting,other,30000000\n"
                "dispatch 1,dispatch,1000000\n",
                184);
}

Test(model, layout_changes_count_with_the_next_pass_or_alone)
{
    check_frame("layout_changes",
                "dispatch 1,dispatch,5000000\n"
                "dispatch 1,dispatch,1000000\n"
                "present/change image layout,other,2000000\n",
                8);
    assert_int(stored_int("trace.frames:at(3).gpu_time"), 2000000);
}
