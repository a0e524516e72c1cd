/* Goes on with what the program began, from a library with its own copy of the client API. */
#include <yprof/client.h>

__attribute__((visibility("default"))) bool library_draw(yprof_frame_profiler *profiler)
{
    YPROF_SPAN("library");
    return yprof_frames_cpu_pass(profiler, YPROF_VIEW_GAME, "library", 5);
}
