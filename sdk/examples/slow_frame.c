/* A game loop with one slow frame: in frame 42 the "stream" pass loads 40 MiB of terrain.
 *
 *     yprof record -o game.yprof -- ./slow_frame
 *     yprof report slowest-frames game.yprof
 */
#define _POSIX_C_SOURCE 200809L
#include <time.h>
#include <yprof/client.h>

enum { FRAMES = 100, CROSSING = 42, CHUNKS = 40, CHUNK_BYTES = 1 << 20 };
enum { SHADOWS, LIGHTING, PASSES };

static const char *const pass_names[PASSES] = {"shadows", "lighting"};
static char *terrain[CHUNKS];
static int loaded;

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Stands for a disk or a GPU, and returns how long it took. */
static double wait_us(long microseconds)
{
    const double start = now_us();
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
    return now_us() - start;
}

static char *load_chunk(void)
{
    char *chunk = malloc(CHUNK_BYTES);
    wait_us(5000);
    return chunk;
}

static void draw_frame(yprof_frame_profiler *profiler, int frame)
{
    const double start = now_us();
    yprof_frames_begin(profiler, 1920, 1080, 4, frame >= CROSSING);

    while (frame == CROSSING && loaded < CHUNKS)
        terrain[loaded++] = load_chunk();
    yprof_frames_cpu_pass(profiler, YPROF_VIEW_GAME, "stream", now_us() - start);
    yprof_frames_set_integer(profiler, "chunks", loaded);

    yprof_frames_record_pass(profiler, YPROF_VIEW_GAME, SHADOWS, wait_us(2000), 1800, 16 << 20);
    yprof_frames_record_pass(profiler, YPROF_VIEW_GAME, LIGHTING, wait_us(4000), 3700, 32 << 20);
    yprof_frames_end(profiler, now_us() - start);
}

int main(void)
{
    yprof_frame_profiler *profiler = yprof_frames_create(FRAMES);
    yprof_frames_name_passes(profiler, pass_names, PASSES);
    for (int frame = 1; frame <= FRAMES; frame++)
        draw_frame(profiler, frame);

    /* What a HUD would show, with or without yprof. */
    printf("median %.1f ms, slowest %.1f ms (frame %td)\n",
           yprof_frames_percentile(profiler, 50) / 1000,
           yprof_frames_percentile(profiler, 100) / 1000, yprof_frames_slowest(profiler) + 1);
    yprof_frames_destroy(profiler);
    while (loaded > 0)
        free(terrain[--loaded]);
    return 0;
}
