/* variety FRAMES: a program in which everything grows with the argument: blocks, distinct stacks,
 * the live set, lost and held blocks, mappings, threads, waits, processes, frames, passes, spans,
 * marks and samples. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <yprof/client.h>

enum { BLOCKS_A_FRAME = 200, PAGE = 4096 };

static void *descend(unsigned long path, size_t size);

#define BRANCH(name)                                                                               \
    __attribute__((noinline)) static void *name(unsigned long path, size_t size)                   \
    {                                                                                              \
        void *block = descend(path / 3, size);                                                     \
        __asm__ volatile("# " #name : "+r"(block));                                                \
        return block;                                                                              \
    }

BRANCH(parse)
BRANCH(layout)
BRANCH(paint)

/* Each number spells its own path. */
static void *descend(unsigned long path, size_t size)
{
    static void *(*const branches[])(unsigned long, size_t) = {parse, layout, paint};
    return path ? branches[path % 3](path, size) : malloc(size);
}

static void *volatile held; /* a list, linked through each block's first word */

static void *work(void *frame)
{
    YPROF_SPAN("work");
    for (unsigned long i = 0; i < BLOCKS_A_FRAME; i++) {
        void *block = descend(i % 20 ? i : (unsigned long)frame * 10 + i, 8 + random() % 900);
        if (i % 10) {
            free(block);
        } else if (i < BLOCKS_A_FRAME / 2) {
            *(void **)block = held;
            held = block;
        }
    }
    return NULL;
}

static void work_elsewhere(long frame)
{
    pthread_t thread;
    if (frame % 10 == 0 && pthread_create(&thread, NULL, work, (void *)frame) == 0)
        pthread_join(thread, NULL);
    if (frame % 100 == 0) {
        if (vfork() == 0) /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
            _exit(execlp("true", "true", NULL)); /* NOLINT(clang-analyzer-unix.Vfork) */
        wait(NULL);
    }
}

int main(int argc, char **argv)
{
    yprof_frame_profiler *profiler = yprof_frames_create(100);
    yprof_timeline *timeline = yprof_timeline_create("model", NULL);
    yprof_pool *pool = yprof_pool_create("arena");
    const long frames = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long frame = 0; frame < frames; frame++) {
        yprof_frames_begin(profiler, 640, 480, 1, frame);
        work((void *)frame);
        work_elsewhere(frame);
        char *pages = mmap(NULL, 3 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        munmap(pages, 2 * PAGE);
        yprof_pool_allocate(pool, pages, 100);
        yprof_pool_release_all(pool);
        yprof_mark("tick");
        yprof_timeline_add(timeline, "step", "run", "cpu", frame, frame, 1, 0, "");
        for (int pass = 0; pass < 8; pass++)
            yprof_frames_record_pass(profiler, YPROF_VIEW_GAME, pass, 2, 1, PAGE);
        yprof_frames_end(profiler, frame % 20 ? 20 : 90);
    }
    yprof_pool_destroy(pool);
    yprof_timeline_destroy(timeline);
    yprof_frames_destroy(profiler);
    return 0;
}
