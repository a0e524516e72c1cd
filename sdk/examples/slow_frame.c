/* A game loop with four slow frames, each for another reason:
 *
 *     frame 20  computes a navigation mesh
 *     frame 42  allocates and generates 40 MiB of terrain
 *     frame 60  waits for a lock, which another thread holds while it decodes a texture
 *     frame 80  waits to read a saved game
 *
 *     yprof record --frames -o game.yprof -- ./slow_frame
 *     yprof report slowest-frames game.yprof --set top=4
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>
#include <yprof/client.h>

enum { FRAMES = 100, NEW_OBSTACLE = 20, CROSSING = 42, NEW_TEXTURE = 60, RESTORE = 80 };
enum { CHUNKS = 40, CHUNK_BYTES = 1 << 20 };
enum { SHADOWS, LIGHTING, PASSES };

static const char *const pass_names[PASSES] = {"shadows", "lighting"};
static char *terrain[CHUNKS];
static int loaded;
static pthread_mutex_t textures = PTHREAD_MUTEX_INITIALIZER;
static sem_t requested, started;
static int saved_game[2]; /* a pipe stands for a slow disk */

static double clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double now_us(void)
{
    return clock_us(CLOCK_MONOTONIC);
}

/* Stands for a disk or a GPU, and returns how long it took. */
static double wait_us(long microseconds)
{
    const double start = now_us();
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
    return now_us() - start;
}

/* Stands for any computation. As a macro, it counts as its caller's own. */
#define COMPUTE_US(microseconds)                                                                   \
    for (const double stop = clock_us(CLOCK_THREAD_CPUTIME_ID) + (microseconds);                   \
         clock_us(CLOCK_THREAD_CPUTIME_ID) < stop;)                                                \
        for (volatile int step = 0; step < 100000; step = step + 1)

static void rebuild_navmesh(void)
{
    COMPUTE_US(50000) {}
}

static char *load_chunk(void)
{
    char *chunk = malloc(CHUNK_BYTES);
    COMPUTE_US(5000) {}
    return chunk;
}

static void decode_texture(void)
{
    COMPUTE_US(80000) {}
}

static void *run_loader(void *unused)
{
    pthread_setname_np(pthread_self(), "loader");
    sem_wait(&requested);
    pthread_mutex_lock(&textures);
    sem_post(&started);
    decode_texture();
    pthread_mutex_unlock(&textures);

    sem_wait(&requested);
    wait_us(60000);
    if (write(saved_game[1], "!", 1) != 1)
        abort();
    return unused;
}

static void bind_textures(void)
{
    pthread_mutex_lock(&textures);
    pthread_mutex_unlock(&textures);
}

static void read_saved_game(void)
{
    char byte = 0;
    sem_post(&requested);
    if (read(saved_game[0], &byte, 1) != 1)
        abort();
}

static void draw_frame(yprof_frame_profiler *profiler, int frame)
{
    const double start = now_us();
    yprof_frames_begin(profiler, 1920, 1080, 4, frame >= CROSSING);

    while (frame == CROSSING && loaded < CHUNKS)
        terrain[loaded++] = load_chunk();
    yprof_frames_cpu_pass(profiler, YPROF_VIEW_GAME, "stream", now_us() - start);
    yprof_frames_set_integer(profiler, "chunks", loaded);

    if (frame == NEW_OBSTACLE) {
        YPROF_SPAN("ai");
        rebuild_navmesh();
    }
    if (frame == NEW_TEXTURE) {
        sem_post(&requested);
        sem_wait(&started);
    }
    bind_textures();
    if (frame == RESTORE)
        read_saved_game();

    yprof_frames_record_pass(profiler, YPROF_VIEW_GAME, SHADOWS, wait_us(2000), 1800, 16 << 20);
    yprof_frames_record_pass(profiler, YPROF_VIEW_GAME, LIGHTING, wait_us(4000), 3700, 32 << 20);
    yprof_frames_end(profiler, now_us() - start);
}

int main(void)
{
    pthread_t loader;
    if (pipe(saved_game) || sem_init(&requested, 0, 0) || sem_init(&started, 0, 0) ||
        pthread_create(&loader, NULL, run_loader, NULL))
        return 1;

    yprof_frame_profiler *profiler = yprof_frames_create(FRAMES);
    yprof_frames_name_passes(profiler, pass_names, PASSES);
    for (int frame = 1; frame <= FRAMES; frame++)
        draw_frame(profiler, frame);

    /* What a HUD would show, with or without yprof. */
    printf("median %.1f ms, slowest %.1f ms (frame %td)\n",
           yprof_frames_percentile(profiler, 50) / 1000,
           yprof_frames_percentile(profiler, 100) / 1000, yprof_frames_slowest(profiler) + 1);
    yprof_frames_destroy(profiler);
    pthread_join(loader, NULL);
    while (loaded > 0)
        free(terrain[--loaded]);
    return 0;
}
