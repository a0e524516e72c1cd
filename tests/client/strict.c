/* Compiled as both C and C++, with every warning: some come only where a call is inlined. */
#include <yprof/client.h>

int main(void)
{
    static char block;
    YPROF_SPAN("outer");
    YPROF_SPAN("inner");
    yprof_mark(NULL);
    yprof_pool *pool = yprof_pool_create("arena");
    yprof_pool_allocate(pool, &block, 1);
    yprof_pool_free(pool, &block);
    yprof_pool_destroy(pool);

    yprof_timeline *timeline = yprof_timeline_create("line", NULL);
    yprof_frame_profiler *profiler = yprof_frames_create(1);
    const bool taken =
        yprof_timeline_add(timeline, "a", NULL, "b", 1, 1, 1, 1, NULL) &&
        yprof_frames_begin(profiler, 1, 1, 1, 1) &&
        yprof_frames_set_effects(profiler, YPROF_VIEW_GAME, NULL) &&
        yprof_frames_set_number(profiler, "scale", 1) &&
        yprof_frames_record_pass(profiler, YPROF_VIEW_GAME, 1, 1, 1, 1) &&
        yprof_frames_cpu_pass(profiler, YPROF_VIEW_GAME, "cull", 1) &&
        yprof_frames_custom_cpu_pass(profiler, YPROF_VIEW_GAME, "a", "b", NULL, 1, 1) &&
        yprof_frames_end(profiler, 1);
    yprof_frames_destroy(profiler);
    yprof_timeline_destroy(timeline);
    return !taken;
}
