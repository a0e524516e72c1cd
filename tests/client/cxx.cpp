// The client API from C++, across an exception and a shared library.
#include <stdexcept>
#include <string>
#include <yprof/client.h>

extern "C" bool library_draw(yprof_frame_profiler *profiler);

int main()
{
    yprof_frame_profiler *profiler = yprof_frames_create(2);
    try {
        YPROF_SPAN((std::string("out") + "er").c_str());
        yprof_frames_begin(profiler, 1, 1, 1, 1);
        if (library_draw(profiler))
            throw std::runtime_error("leaves the span");
    } catch (const std::runtime_error &) {
        yprof_mark("caught");
    }
    const bool kept =
        yprof_frames_end(profiler, 9) && yprof_frames_latest(profiler)->pass_count == 1;
    yprof_frames_destroy(profiler);
    return kept ? 0 : 1;
}
