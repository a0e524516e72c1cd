/* The timer on a made-up GPU, for what llvmpipe lacks: a clock of its own that wraps, and results
 * that come late. The GPU's clock is the monotonic one, cut to 30 bits. */
#include "gpu_timer.h"
#include "session.h"
#include "support/shell.h"

enum { MASK = (1 << 30) - 1, MS = 1000000 };

gl_session session;

static gpu_timer timer;
static uint64_t stamps[2 * MAX_SEGMENTS];
static bool available = true;
static message sent;

static uint64_t ticks(void)
{
    return 1;
}

static bool keep(uint32_t channel, const void *data, size_t size, const void *caller)
{
    (void)channel, (void)caller;
    memcpy(&sent, data, size);
    return true;
}

static void stamp(unsigned query, unsigned target)
{
    (void)target;
    stamps[query] = (uint64_t)monotonic_now() & MASK;
}

static uint8_t is_query(unsigned query)
{
    return query < 2 * MAX_SEGMENTS;
}

static void get_available(unsigned query, unsigned name, unsigned *value)
{
    (void)query, (void)name;
    *value = available;
}

static void get_result(unsigned query, unsigned name, uint64_t *value)
{
    (void)name;
    cr_assert(available, "this would wait for the GPU");
    *value = stamps[query];
}

static void start_timer(void)
{
    static const yprof_runtime runtime = {.ticks = ticks, .send = keep};
    session.runtime = &runtime;
    timer = (gpu_timer){TIMER_READY, .gl = {.counter_mask = MASK,
                                            .IsQuery = is_query,
                                            .QueryCounter = stamp,
                                            .GetQueryObjectuiv = get_available,
                                            .GetQueryObjectui64v = get_result}};
    for (unsigned query = 0; query < 2 * MAX_SEGMENTS; query++)
        timer.queries[query / 2][query % 2] = query;
    gpu_timer_begin_frame(&timer, NULL);
}

TestSuite(gl_timer, .init = start_timer);

/* Ends the first frame, and moves its start back so that it took this long on both clocks. */
static int64_t end_frame_after(int64_t duration)
{
    cr_assert(gpu_timer_end_frame(&timer));
    const int64_t end = timer.segments[0].closed;
    timer.segments[0].opened = end - duration;
    stamps[0] = (uint64_t)(end - duration) & MASK;
    stamps[1] = (uint64_t)end & MASK;
    return end;
}

Test(gl_timer, the_counter_may_wrap_after_it_was_calibrated)
{
    const int64_t end = end_frame_after(400 * MS);
    timer.calibrated_at = end - 900 * MS;
    timer.calibration = (uint64_t)timer.calibrated_at & MASK;
    gpu_timer_begin_frame(&timer, NULL);
    assert_int(sent.gpu.duration, 400 * MS);
    assert_int(sent.gpu.end, end);
}

Test(gl_timer, a_frame_that_outlasts_the_counter_has_no_time)
{
    end_frame_after(1200 * MS);
    gpu_timer_begin_frame(&timer, NULL);
    assert_int(sent.type, MESSAGE_GPU_TIME);
    assert_int(sent.gpu.duration, 0);
}

Test(gl_timer, a_result_is_read_only_once_it_is_available)
{
    available = false;
    end_frame_after(5 * MS);
    gpu_timer_begin_frame(&timer, NULL);
    assert_int(sent.type, 0);

    available = true;
    gpu_timer_begin_frame(&timer, NULL);
    assert_int(sent.gpu.duration, 5 * MS);
}
