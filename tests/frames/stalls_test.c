/* The causes of real programs' slow frames. The Vulkan suite has the same without the client API.
 */
#include "frames/stalls_named.h"

static const char *cause_of(int frame)
{
    return json_text_at(explained_frame(frame), "cause");
}

Test(stalls, each_hitch_is_named_with_its_span)
{
    shell_ok("yprof record -q --frames -o t.yprof -- $PROGRAMS/stalls");
    assert_stalls_named();
    assert_contains(cause_of(20), "the span \"ai\" grew by ");
    assert_contains(cause_of(40), "the span \"assets\" grew by ");
    assert_contains(cause_of(60), "the span \"particles\" grew by ");
    assert_contains(cause_of(80), "the span \"save\" grew by ");
}

Test(stalls, spans_alone_say_where_and_how_to_learn_more)
{
    shell_ok("yprof record -q -o t.yprof -- $PROGRAMS/stalls");
    assert_contains(cause_of(20), "the span \"ai\" grew by ");
    assert_contains(cause_of(40), "the span \"assets\" grew by ");
    assert_contains(cause_of(60), "emit_sparks allocated ");
    assert_contains(cause_of(80), "the span \"save\" grew by ");
    assert_contains(shell_ok("yprof report slowest-frames t.yprof"), "record with --frames");
}

Test(stalls, the_example_has_a_hitch_of_each_kind)
{
    const outcome result = shell("yprof record --frames -o t.yprof -- $PROGRAMS/slow_frame");
    assert_contains(result.err, "load_chunk ");
    assert_contains(cause_of(20), "rebuild_navmesh ran for ");
    assert_contains(cause_of(42), "allocated 40.0 MiB");
    assert_contains(cause_of(60), "bind_textures waited ");
    assert_contains(cause_of(80), "read_saved_game waited ");
    const char *text = shell_ok("yprof report slowest-frames t.yprof --set frame=80");
    assert_contains(strstr(text, "The frame\n"), "\n         read_saved_game waited ");
}
