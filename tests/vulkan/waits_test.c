/* The driver's calls in the table `waits`. */
#include "fixture.h"

TestSuite(driver_waits, .init = use_driver);

#define LONG_WAITS                                                                                 \
    "trace.waits:where { duration = { min = 25000000 }, tid = trace.frames:at(1).tid }"

static void check_waits(const char *sources)
{
    shell_ok("FAKE=slow " FAKED " " RECORD " --source %s -- " CASE " wait_in_vain", sources);
    assert_rows(LONG_WAITS
                ":where { call = \"vkCreateComputePipelines\" }:select(\"kind\", \"site\")",
                "compile,open_compute\n");
    assert_rows(LONG_WAITS ":where { site = \"wait_in_vain\" }:select(\"call\", \"kind\")",
                "vkWaitSemaphores,gpu\nvkWaitForFences,gpu\n");
    /* Neither the sleep nor the conditions inside those calls count a second time. */
    assert_int(
        stored_int("(function() local reached, overlaps = 0, 0 for wait in " LONG_WAITS
                   ":sort(\"time\"):rows() do "
                   "if wait.time + wait.duration // 2 < reached then overlaps = overlaps + 1 end "
                   "reached = wait.time + wait.duration end return overlaps end)()"),
        0);
}

Test(driver_waits, beside_the_waits_source)
{
    check_waits("vulkan,waits");
}

Test(driver_waits, without_the_waits_source)
{
    check_waits("vulkan");
}

Test(driver_waits, of_a_swapchain)
{
    use_display();
    shell_ok(RECORD
             " --source vulkan,waits --set waits.threshold=1us -- \"$PROGRAMS/vulkan_hitch\"");
    cr_assert(stored_int("trace.waits:where { call = \"vkQueuePresentKHR\", kind = \"present\", "
                         "site = \"main\" }:count()") >= 90);
    cr_assert(stored_int("trace.waits:where { call = \"vkAcquireNextImageKHR\" }:count()") > 0);
}
