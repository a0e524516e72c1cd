/* Prints what each client call costs, as lines of "CALL RECORDING_NS SWITCHED_OFF_NS". Run it alone
 * and under `yprof record`. Spans, marks and pools have no switch but the host, so each run gives
 * one of their figures, and "-" for the other.
 *
 * A figure is the median of short bursts, as a frame makes them, with time between for the host. */
#include <time.h>
#include <yprof/client.h>

enum { BURSTS = 101, CALLS = 1000, RING = 240 };

typedef struct subjects {
    yprof_frame_profiler *profiler;
    yprof_timeline *timeline;
    yprof_pool *pool;
} subjects;

typedef void burst_fn(const subjects *with);

/* Makes the compiler forget what it knows of the subjects, as it would between a program's calls.
 */
#define BURST(name, calls_each, ...)                                                               \
    static void name(const subjects *with)                                                         \
    {                                                                                              \
        (void)with;                                                                                \
        for (uint32_t i = 0; i < CALLS / (calls_each); i++) {                                      \
            __VA_ARGS__;                                                                           \
            __asm__ volatile("" ::: "memory");                                                     \
        }                                                                                          \
    }

static char arena[CALLS];
static volatile double answer;

BURST(begin_end, 2, yprof_frames_end(with->profiler, 16000),
      yprof_frames_begin(with->profiler, 1920, 1080, 4, i))
/* A HUD's questions are about a ring that has just changed, so each comes with a frame. */
#define NEXT_FRAME                                                                                 \
    yprof_frames_end(with->profiler, 16000 + (i * 2654435761U >> 22)),                             \
        yprof_frames_begin(with->profiler, 1920, 1080, 4, i)
BURST(percentile, 3, NEXT_FRAME, answer = yprof_frames_percentile(with->profiler, 99))
BURST(slowest, 3, NEXT_FRAME, answer = (double)yprof_frames_slowest(with->profiler))
BURST(set_context, 1, yprof_frames_set_context(with->profiler, 1, i, 3))
BURST(set_effects, 1, yprof_frames_set_effects(with->profiler, YPROF_VIEW_GAME, "bloom, fog"))
BURST(set_integer, 1, yprof_frames_set_integer(with->profiler, "draw_calls", i))
BURST(record_pass, 1,
      yprof_frames_record_pass(with->profiler, YPROF_VIEW_GAME, i % 32, 120, 100, 4096))
BURST(append_pass, 1,
      yprof_frames_append_pass(with->profiler, YPROF_VIEW_GAME, i % 32, 120, 100, 4096))
BURST(custom_pass, 1,
      yprof_frames_custom_pass(with->profiler, YPROF_VIEW_GAME, "outline", __FILE__, __func__, 120,
                               100, 4096))
BURST(cpu_pass, 1, yprof_frames_cpu_pass(with->profiler, YPROF_VIEW_GAME, "culling", 120))
BURST(batch, 2, yprof_frames_begin_batch(with->profiler),
      yprof_frames_complete_batch(with->profiler, 0, YPROF_VIEW_GAME))
BURST(timeline_add, 1, yprof_timeline_add(with->timeline, "layer", "decode", "cpu", i, i, 1, 0, ""))
BURST(span, 2, YPROF_SPAN("request"))
BURST(mark, 1, yprof_mark("checkpoint"))
BURST(pool, 2, yprof_pool_allocate(with->pool, &arena[i], 1),
      yprof_pool_free(with->pool, &arena[i]))

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int ascending(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

static void print_cost(burst_fn *burst, const subjects *with, bool measurable)
{
    if (!measurable) {
        printf(" %8s", "-");
        return;
    }
    double costs[BURSTS];
    for (int i = 0; i < BURSTS; i++) {
        yprof_timeline_clear(with->timeline);
        yprof_frames_begin(with->profiler, 1920, 1080, 4, 0);
        const double start = now_ns();
        burst(with);
        costs[i] = (now_ns() - start) / CALLS;
        yprof_frames_end(with->profiler, 16000);
        nanosleep(&(struct timespec){.tv_nsec = 300000}, NULL);
    }
    qsort(costs, BURSTS, sizeof *costs, ascending);
    printf(" %8.1f", costs[BURSTS / 2]);
}

int main(void)
{
    static const char *const pass_names[] = {"depth", "shadows", "lighting", "tone mapping"};
    static const struct {
        const char *name;
        burst_fn *burst;
        bool needs_host;
    } calls[] = {{"begin_end", begin_end},
                 {"frame_and_p99", percentile},
                 {"frame_and_worst", slowest},
                 {"set_context", set_context},
                 {"set_effects", set_effects},
                 {"set_integer", set_integer},
                 {"record_pass", record_pass},
                 {"append_pass", append_pass},
                 {"custom_pass", custom_pass},
                 {"cpu_pass", cpu_pass},
                 {"batch", batch},
                 {"timeline_add", timeline_add},
                 {"span", span, true},
                 {"mark", mark, true},
                 {"pool", pool, true}};
    const subjects on = {yprof_frames_create(RING), yprof_timeline_create("model", NULL),
                         yprof_pool_create("arena")};
    const subjects off = {yprof_frames_create(RING)};
    yprof_frames_name_passes(on.profiler, pass_names, sizeof pass_names / sizeof *pass_names);
    yprof_frames_set_recording(off.profiler, false);
    /* The first lap of the host's ring pays for its pages. */
    for (int i = 0; i < 2 * BURSTS; i++)
        mark(&on);

    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        printf("%-16s", calls[i].name);
        print_cost(calls[i].burst, &on, !calls[i].needs_host || yprof_attached());
        print_cost(calls[i].burst, &off, !calls[i].needs_host || !yprof_attached());
        printf("\n");
    }
    yprof_frames_destroy(on.profiler);
    yprof_frames_destroy(off.profiler);
    yprof_timeline_destroy(on.timeline);
    yprof_pool_destroy(on.pool);
    return 0;
}
