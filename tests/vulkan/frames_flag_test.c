/* `yprof record --frames`, and `frames = true` in a session. */
#include "fixture.h"

#define NO_FRAMES "no frames were recorded"

TestSuite(frames_flag, .init = use_driver);

Test(frames_flag, records_frames_and_allocations)
{
    const outcome result = shell(RECORD " --frames -- " CASE " submit2");
    assert_int(result.status, 0);
    cr_assert(!strstr(result.err, NO_FRAMES), "%s", result.err);
    assert_text(frame_list(), "gggg");
    cr_assert(stored_int("trace.allocs:count()") > 0);
}

Test(frames_flag, combines_with_other_flags)
{
    shell_ok(RECORD " --source vulkan --frames --sample 4KiB --set vulkan.frames=submit -- " CASE
                    " submit2");
    assert_text(frame_list(), "gggg");
    assert_int(stored_int("trace:heaps()[1].sample"), 4096);
}

Test(frames_flag, a_session_keeps_the_options_of_the_sources_that_it_names)
{
    shell_ok("echo 'local yp = require \"yprof\" return yp.session { frames = true,"
             "sources = { yp.source \"vulkan\" { serialize = \"never\" } },"
             "sinks = { yp.sink \"lmdb\" { path = \"t.yprof\" } } }' >session.lua;"
             "yprof-host --config session.lua -- " CASE " multiview");
    assert_int(stored_int("trace.passes:where { serialized = false }:count()"), 5);
    cr_assert(stored_int("trace.allocs:count()") > 0);
}

Test(frames_flag, says_once_that_a_program_has_no_frames)
{
    const outcome result = shell(RECORD " --frames -- true");
    assert_int(result.status, 0);
    assert_contains(result.err, NO_FRAMES);
    cr_assert(!strstr(result.err, "layer"), "%s", result.err);
}

Test(frames_flag, leaves_out_a_source_that_is_not_installed)
{
    shell_ok(
        "mkdir -p copy/lib/yprof && cp -r \"$BUILD/bin\" copy && ln -s \"$BUILD/share\" copy &&"
        "ln -s \"$BUILD\"/lib/yprof/* copy/lib/yprof && rm copy/lib/yprof/vulkan.so");
    assert_int(shell("copy/bin/yprof record --source vulkan -- true").status, 2);
    shell_ok("copy/bin/yprof record -q -o t.yprof --frames -- " CASE " client_frames");
    assert_text(pass_list(), "1: own; 2: own; 3: own");
}
