/* many_frames COUNT [named]: marks that many frames, each with two passes, a span and an
 * allocation. If named, each span has a name of its own, and a mark. */
#include <stdio.h>
#include <yprof/client.h>

int main(int argc, char **argv)
{
    yprof_frame_profiler *profiler = yprof_frames_create(100);
    const long frames = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long frame = 0; frame < frames; frame++) {
        yprof_frames_begin(profiler, 640, 480, 1, frame / 1000);
        {
            char name[40] = "update";
            if (argc > 2)
                snprintf(name, sizeof name, "update %ld", frame);
            YPROF_SPAN(name);
            if (argc > 2)
                yprof_mark("tick");
            void *volatile block = malloc(16 + frame % 200);
            free(block);
        }
        const double hitch = frame % 9973 ? 0 : (double)(random() % 50000);
        for (uint32_t pass = 0; pass < 2; pass++)
            yprof_frames_record_pass(profiler, YPROF_VIEW_GAME, pass, 0.01,
                                     (double)(random() % 5000) + hitch, 4096);
        yprof_frames_end(profiler, 0.05 + (double)(random() % 50) / 1000 + hitch / 10000);
    }
    yprof_frames_destroy(profiler);
    return 0;
}
