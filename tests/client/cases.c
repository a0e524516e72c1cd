/* client_cases CASE: programs with known answers for the client source. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yprof/client.h>

#define SCENE YPROF_VIEW_SCENE
#define GAME YPROF_VIEW_GAME

static void *volatile kept;

__attribute__((noinline)) static void allocate(size_t bytes)
{
    kept = malloc(bytes);
    free(kept);
}

static void everything(yprof_frame_profiler *profiler)
{
    static const char *const names[] = {"depth", "shadows"};
    yprof_frames_name_passes(profiler, names, 2);
    yprof_frames_begin(profiler, 640, 480, 3, 77);
    yprof_frames_set_context(profiler, 5, 120, 4);
    yprof_frames_set_pipelines(profiler, 6, 9);
    yprof_frames_set_batched(profiler, SCENE, true);
    yprof_frames_set_batched(profiler, GAME, false);
    yprof_frames_set_effects(profiler, GAME, "bloom");
    yprof_frames_set_integer(profiler, "draws", 1);
    yprof_frames_set_integer(profiler, "draws", INT64_MAX);
    yprof_frames_set_number(profiler, "scale", 0.5);
    yprof_frames_set_text(profiler, "level", "cave");
    yprof_frames_set_integer(profiler, "time", 8);
    yprof_frames_record_pass(profiler, SCENE, 1, 999, 999, 999);
    yprof_frames_record_pass(profiler, SCENE, 1, 10, 8, 100);
    yprof_frames_begin_batch(profiler);
    yprof_frames_append_pass(profiler, GAME, 7, 20, 15.5, 200);
    yprof_frames_append_pass(profiler, GAME, 7, 30, YPROF_UNMEASURED, 300);
    yprof_frames_custom_pass(profiler, SCENE, "outline", "outline.glsl", "main", 40, 4, 400);
    yprof_frames_complete_batch(profiler, 1, GAME);
    yprof_frames_cpu_pass(profiler, GAME, "cull", 50);
    yprof_frames_custom_cpu_pass(profiler, SCENE, "skin", "skin.c", "skin_meshes", 60, 600);
    yprof_frames_end(profiler, 16000);

    yprof_frames_set_recording(profiler, false);
    yprof_frames_begin(profiler, 1, 1, 1, 1);
    yprof_frames_end(profiler, 1);
    yprof_frames_set_recording(profiler, true);

    yprof_frames_begin(profiler, 640, 480, 3, 78);
    yprof_frames_set_text(profiler, "draws", "many");
    yprof_frames_end(profiler, 17000);
}

/* Frames take 10 ms, with a "draw" of 4 ms on the GPU. Frame 30 is held up by that, frame 60 by a
 * pass that no other frame has, and frame 90 by nothing that it records. */
static void hitches(yprof_frame_profiler *profiler)
{
    for (int frame = 1; frame <= 100; frame++) {
        const double extra = frame == 30 ? 40000 : 0;
        yprof_frames_begin(profiler, 8, 8, 0, frame == 30);
        yprof_frames_custom_pass(profiler, GAME, "draw", NULL, NULL, 100, 1000, 0);
        yprof_frames_custom_pass(profiler, GAME, "draw", NULL, NULL, 100, 3000 + extra, 0);
        if (frame == 60)
            yprof_frames_cpu_pass(profiler, GAME, "compile", 25000);
        allocate((size_t)frame);
        yprof_frames_end(profiler, frame == 60 ? 35000 : frame == 90 ? 21000 : 10000 + extra);
    }
}

/* Pass N takes N microseconds, twice a frame. The last has no label. */
static void long_run(yprof_frame_profiler *profiler)
{
    for (int frame = 0; frame < 20000; frame++) {
        yprof_frames_begin(profiler, 8, 8, 0, 0);
        for (uint32_t pass = 0; pass < 10; pass++)
            yprof_frames_append_pass(profiler, GAME, pass % 5 + 1, pass % 5 + 1, YPROF_UNMEASURED,
                                     0);
        yprof_frames_cpu_pass(profiler, GAME, NULL, 12);
        yprof_frames_end(profiler, 100);
    }
}

/* Neither frame lasts as long as the program says. */
static void stated_times(yprof_frame_profiler *profiler)
{
    for (size_t frame = 1; frame <= 2; frame++) {
        yprof_frames_begin(profiler, 8, 8, 0, 0);
        usleep(1000);
        allocate(frame);
        usleep(10);
        yprof_frames_end(profiler, frame == 1 ? 1 : 1e9);
        allocate(100);
    }
}

static void crash(yprof_frame_profiler *profiler)
{
    yprof_span_begin("outer");
    yprof_span_begin("inner");
    yprof_frames_begin(profiler, 800, 600, 0, 0);
    yprof_frames_cpu_pass(profiler, GAME, "last", 1);
    allocate(4321);
    raise(SIGKILL);
}

static void forks(yprof_frame_profiler *profiler)
{
    static char block;
    yprof_pool *pool = yprof_pool_create("arena");
    yprof_timeline *timeline = yprof_timeline_create("line", NULL);
    yprof_span_begin("parent");
    yprof_frames_begin(profiler, 1, 0, 0, 0);
    const bool child = fork() == 0;
    yprof_frames_end(profiler, 1);
    yprof_span_end();
    yprof_frames_begin(profiler, child ? 3 : 2, 0, 0, 0);
    yprof_frames_end(profiler, 1);
    yprof_pool_allocate(pool, &block, child ? 30 : 20);
    yprof_timeline_add(timeline, NULL, NULL, NULL, child ? 30 : 20, 0, 0, 0, NULL);
    yprof_pool_destroy(pool);
    yprof_timeline_destroy(timeline);
    wait(NULL);
}

static void *serve(void *unused)
{
    for (size_t request = 0; request < 1000; request++) {
        YPROF_SPAN("request");
        allocate(1001);
        {
            YPROF_SPAN("parse");
            allocate(1002);
        }
        allocate(1001);
    }
    allocate(1003);
    yprof_span_end();
    return unused;
}

static void spans(yprof_frame_profiler *profiler)
{
    (void)profiler;
    static char long_name[3 * YPROF_MAX_TEXT];
    memset(long_name, 'x', sizeof long_name - 1);
    pthread_t threads[4];
    yprof_mark("start");
    yprof_span_begin(long_name);
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, serve, NULL);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    yprof_span_end();
    yprof_mark("stop");
}

__attribute__((noinline)) static void arena_take(yprof_pool *pool, char *at, size_t bytes)
{
    yprof_pool_allocate(pool, at, bytes);
}

static void pools(yprof_frame_profiler *profiler)
{
    (void)profiler;
    static char memory[1000];
    static yprof_pool *first, *second, *misnamed;
    first = yprof_pool_create("arena");
    second = yprof_pool_create("arena");
    misnamed = yprof_pool_create("malloc");
    arena_take(first, memory, 100);
    arena_take(first, memory + 100, 200);
    arena_take(second, memory + 500, 50);
    yprof_pool_free(first, memory);
    yprof_pool_free(first, memory + 500);
    yprof_pool_release_all(first);
    arena_take(first, memory, 70);
    yprof_pool_destroy(first);
    arena_take(misnamed, memory + 900, 9);
}

/* A block passes from one pool to another, and a pool's address to a pool of another name. */
static void block_between_pools(yprof_frame_profiler *profiler)
{
    (void)profiler;
    static char memory[100];
    static yprof_pool *first, *second, *other;
    first = yprof_pool_create("arena");
    second = yprof_pool_create("arena");
    other = yprof_pool_create("other");
    arena_take(first, memory, 10);
    arena_take(second, memory, 20);
    yprof_pool_free(first, memory);
    yprof_pool_release_all(first);
    *first = *other;
    arena_take(first, memory, 30);
}

static void timelines(yprof_frame_profiler *profiler)
{
    (void)profiler;
    yprof_timeline *decode = yprof_timeline_create("decode", "batch of 8");
    yprof_timeline *empty = yprof_timeline_create("empty", NULL);
    yprof_timeline_add(decode, "weights", "load", "gpu", 4000, 0, 4000, 0, "from disk");
    yprof_timeline_add(decode, "attention", "run", "gpu", 5000, 9000, 1000, 512, NULL);
    yprof_timeline_add(decode, "output", "run", "cpu", 3000, 3000, -2000, 64, NULL);
    char line[100];
    puts(yprof_timeline_describe(decode, line, sizeof line));
    yprof_timeline_destroy(decode);
    yprof_timeline_destroy(empty);
}

static void long_timeline(yprof_frame_profiler *profiler)
{
    (void)profiler;
    yprof_timeline *timeline = yprof_timeline_create("tokens", NULL);
    for (int64_t i = 1; i <= 300000; i++)
        yprof_timeline_add(timeline, NULL, NULL, NULL, i, i == 777 ? 1000000 : 0, 1, 0, NULL);
    yprof_timeline_destroy(timeline);
}

static void churn(yprof_frame_profiler *profiler)
{
    (void)profiler;
    for (size_t round = 1; round <= 20; round++) {
        yprof_mark(round <= 10 ? "early" : "late");
        allocate(round * 3000);
        kept = malloc(100);
        usleep(1000);
    }
}

/* What a program with a wild pointer, or a later header, might send. */
static void garbage(yprof_frame_profiler *profiler)
{
    const int64_t pass[] = {yprof__address(profiler), 9, 0, 0, 0, 0, 0, 0};
    const int64_t view[] = {yprof__address(profiler), -1, 0};
    yprof_frames_begin(profiler, 1, 1, 1, 1);
    yprof__send_values(YPROF_MESSAGE_PASS, pass, 8);
    yprof__send_values(YPROF_MESSAGE_BATCHED, view, 3);
    yprof__send_values(YPROF_MESSAGE_POOL_ALLOCATE, NULL, 0);
    yprof__send_values((yprof_message_kind)999, NULL, 0);
    yprof__runtime()->send(yprof__host.channel, "abc", 3, NULL);
    yprof__runtime()->send(yprof__host.channel, "not a message", 13, NULL);
    yprof_frames_end(profiler, 1);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(yprof_frame_profiler *profiler);
    } cases[] = {{"everything", everything},
                 {"hitches", hitches},
                 {"crash", crash},
                 {"forks", forks},
                 {"spans", spans},
                 {"pools", pools},
                 {"block_between_pools", block_between_pools},
                 {"timelines", timelines},
                 {"churn", churn},
                 {"garbage", garbage},
                 {"long_run", long_run},
                 {"stated_times", stated_times},
                 {"long_timeline", long_timeline}};
    for (size_t i = 0; count == 2 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(arguments[1], cases[i].name) != 0)
            continue;
        yprof_frame_profiler *profiler = yprof_frames_create(200);
        cases[i].run(profiler);
        yprof_frames_percentile(profiler, 50);
        yprof_frames_destroy(profiler);
        return 0;
    }
    return 2;
}
