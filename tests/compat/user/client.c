/* Uses each part of the client API, with figures that do not depend on the clock. */
#include <stdio.h>
#include <unistd.h>
#include <yprof/client.h>

enum { FRAMES = 12, SLOW_FRAME = 7 };

static __attribute__((noinline)) void load(yprof_pool *arena, uintptr_t frame)
{
    YPROF_SPAN("load");
    yprof_pool_allocate(arena, (void *)(frame << 24), frame == SLOW_FRAME ? 1 << 22 : 100 * frame);
    yprof_pool_allocate(arena, (void *)4096, 64);
    yprof_pool_free(arena, (void *)4096);
}

static void draw(yprof_frame_profiler *profiler, yprof_pool *arena, int frame)
{
    const int stream_us = frame == SLOW_FRAME ? 9000 : 100;
    yprof_frames_begin(profiler, 640, 480, 2, frame / 4);
    yprof_frames_set_integer(profiler, "draws", 10 * frame);
    yprof_frames_set_text(profiler, "level", frame < SLOW_FRAME ? "cave" : "forêt");
    yprof_span_begin("update");
    load(arena, frame);
    yprof_span_end();
    usleep(stream_us + 1000);
    yprof_frames_cpu_pass(profiler, YPROF_VIEW_GAME, "stream", stream_us);
    yprof_frames_begin_batch(profiler);
    yprof_frames_record_pass(profiler, YPROF_VIEW_GAME, 0, 300, 250 + frame, 4096);
    yprof_frames_custom_pass(profiler, YPROF_VIEW_GAME, "bloom", "bloom.c", "blur", 200,
                             YPROF_UNMEASURED, 512);
    yprof_frames_complete_batch(profiler, 1, YPROF_VIEW_GAME);
    yprof_frames_end(profiler, stream_us + 900 + frame);
}

int main(void)
{
    static const char *const passes[] = {"shadows"};
    yprof_frame_profiler *profiler = yprof_frames_create(FRAMES);
    yprof_frames_name_passes(profiler, passes, 1);
    yprof_pool *arena = yprof_pool_create("arena");
    for (int frame = 1; frame <= FRAMES; frame++) {
        draw(profiler, arena, frame);
        if (frame == SLOW_FRAME + 1) {
            yprof_pool_release_all(arena);
            yprof_mark("reset");
        }
    }

    yprof_timeline *decode = yprof_timeline_create("decode", "batch of 8");
    yprof_timeline_add(decode, "embed", "layer 0", "cpu", 1000, 1500, 1000, 0, NULL);
    yprof_timeline_add(decode, "attention", "layer 1", "gpu:0", 4000, 9000, 3000, 576, "cached");
    char line[160];
    printf("attached %d, median %.0f, slowest %td\n%s\n", yprof_attached(),
           yprof_frames_percentile(profiler, 50), yprof_frames_slowest(profiler),
           yprof_timeline_describe(decode, line, sizeof line));
    yprof_timeline_destroy(decode);
    yprof_frames_destroy(profiler);
    return 0;
}
