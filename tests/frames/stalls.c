/* A frame loop with a hitch of each kind, beside an audio thread that is always busy.
 *
 *     frame 20  plan_routes computes
 *     frame 40  lookup_texture waits for a lock that the thread "streamer" holds in unpack_texture
 *     frame 60  emit_sparks allocates 300,000 blocks
 *     frame 80  load_profile waits to read a pipe
 *
 * It marks its frames and spans, or with VULKAN only submits work once a frame. */
#include <pthread.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>

#ifdef VULKAN
#include "../vulkan/programs/rig.h"
#define ZONE(name)
#else
#include <yprof/client.h>
#define ZONE(name) YPROF_SPAN(name)
#endif

#define NAMED __attribute__((noinline)) static

enum { FRAMES = 100, HITCH_MS = 100, SPARKS = 300000 };

static pthread_mutex_t textures = PTHREAD_MUTEX_INITIALIZER;
static sem_t requested, holding, finished;
static int profile[2];
static void *volatile sparks[SPARKS];

static double now_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* By the thread's CPU time, so that a busy machine takes no sample away. */
#define COMPUTE(ms)                                                                                \
    for (const double stop = now_ms(CLOCK_THREAD_CPUTIME_ID) + (ms);                               \
         now_ms(CLOCK_THREAD_CPUTIME_ID) < stop;)                                                  \
        for (volatile int step = 0; step < 50000; step++)

NAMED void unpack_texture(void)
{
    COMPUTE(HITCH_MS + 1) /* or the compiler may merge it with plan_routes */ {}
}

static void *stream(void *unused)
{
    pthread_setname_np(pthread_self(), "streamer");
    sem_wait(&requested);
    pthread_mutex_lock(&textures);
    sem_post(&holding);
    unpack_texture();
    pthread_mutex_unlock(&textures);

    sem_wait(&requested);
    usleep(2 * HITCH_MS * 1000);
    if (write(profile[1], "!", 1) != 1)
        abort();
    return unused;
}

static void *mix_audio(void *unused)
{
    pthread_setname_np(pthread_self(), "audio");
    while (sem_trywait(&finished) != 0) {
        void *volatile buffer = malloc(1 << 16);
        free(buffer);
        usleep(1000);
    }
    return unused;
}

NAMED void plan_routes(void)
{
    ZONE("ai");
    COMPUTE(HITCH_MS) {}
}

NAMED void lookup_texture(void)
{
    ZONE("assets");
    pthread_mutex_lock(&textures);
    if (pthread_mutex_unlock(&textures) != 0)
        abort();
}

/* They are freed after the last frame, so that allocating fills this one however slow the host is.
 */
NAMED void emit_sparks(void)
{
    ZONE("particles");
    for (int i = 0; i < SPARKS; i++)
        sparks[i] = malloc(48);
}

NAMED void load_profile(void)
{
    ZONE("save");
    char byte = 0;
    sem_post(&requested);
    if (read(profile[0], &byte, 1) != 1)
        abort();
}

static void play(int frame)
{
    if (frame == 20)
        plan_routes();
    if (frame == 40) {
        sem_post(&requested);
        sem_wait(&holding);
    }
    lookup_texture();
    if (frame == 60)
        emit_sparks();
    if (frame == 80)
        load_profile();
    ZONE("draw");
    for (int i = 0; i < 200; i++) {
        void *volatile vertices = malloc(256);
        free(vertices);
    }
    usleep(2000);
}

#ifdef VULKAN
static void play_all(void)
{
    rig_open((rig_options){0}); /* its submission is frame 1 */
    VkCommandBuffer buffer = begin_primary(0);
    vkCmdFillBuffer(buffer, rig.buffer, 0, RESULT_BYTES, 1);
    end(buffer);
    for (int frame = 2; frame <= FRAMES; frame++) {
        play(frame);
        run(buffer);
    }
    rig_close();
}
#else
static void play_all(void)
{
    yprof_frame_profiler *profiler = yprof_frames_create(FRAMES);
    for (int frame = 1; frame <= FRAMES; frame++) {
        const double start = now_ms(CLOCK_MONOTONIC);
        yprof_frames_begin(profiler, 640, 480, 0, 0);
        play(frame);
        yprof_frames_end(profiler, (now_ms(CLOCK_MONOTONIC) - start) * 1e3);
    }
    yprof_frames_destroy(profiler);
}
#endif

int main(void)
{
    pthread_t streamer;
    pthread_t audio;
    if (pipe(profile) || sem_init(&requested, 0, 0) || sem_init(&holding, 0, 0) ||
        sem_init(&finished, 0, 0) || pthread_create(&streamer, NULL, stream, NULL) ||
        pthread_create(&audio, NULL, mix_audio, NULL))
        return 1;
    play_all();
    for (int i = 0; i < SPARKS; i++)
        free(sparks[i]);
    sem_post(&finished);
    return pthread_join(streamer, NULL) || pthread_join(audio, NULL);
}
