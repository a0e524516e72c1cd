#include "fixture.h"
#include "frames/stalls_named.h"

Test(stalls, each_hitch_is_named_with_no_change_to_the_program, .init = use_driver)
{
    shell_ok(RECORD " --frames -- \"$PROGRAMS/vulkan_stalls\"");
    assert_stalls_named();
}
