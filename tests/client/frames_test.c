/* The frame profiler inside a program, with no host. */
#include <math.h>
#include <yprof/client.h>
#include <yprof/support/map.h>

#include "support/shell.h"

#define SCENE YPROF_VIEW_SCENE
#define GAME YPROF_VIEW_GAME

static yprof_frame_profiler *profiler;

static void create(void)
{
    profiler = yprof_frames_create(4);
}

static void destroy(void)
{
    yprof_frames_destroy(profiler);
}

TestSuite(profiler, .init = create, .fini = destroy);

static void begin(void)
{
    cr_assert(yprof_frames_begin(profiler, 640, 480, 3, 77));
}

static const yprof_frame_record *end(double wall_us)
{
    cr_assert(yprof_frames_end(profiler, wall_us));
    return yprof_frames_latest(profiler);
}

/* How many of the calls that need an open frame succeed. */
static int calls_taken(yprof_frame_profiler *self, yprof_view view)
{
    return yprof_frames_set_batched(self, view, true) + yprof_frames_set_effects(self, view, "x") +
           yprof_frames_record_pass(self, view, 1, 1, 1, 1) +
           yprof_frames_append_pass(self, view, 1, 1, 1, 1) +
           yprof_frames_custom_pass(self, view, "x", "x", "x", 1, 1, 1) +
           yprof_frames_cpu_pass(self, view, "x", 1) + yprof_frames_set_context(self, 1, 1, 1) +
           yprof_frames_set_pipeline(self, 1) + yprof_frames_set_integer(self, "x", 1) +
           yprof_frames_set_number(self, "x", 1) + yprof_frames_set_text(self, "x", "x");
}

Test(profiler, keeps_the_latest_frames_in_order)
{
    cr_assert(!yprof_frames_latest(profiler) && !yprof_frames_at(profiler, 0));
    assert_int(yprof_frames_slowest(profiler), -1);
    cr_assert(yprof_frames_percentile(profiler, 50) == YPROF_UNMEASURED);
    const double times[] = {900, 800, 30, 40, 10, 40};
    for (size_t i = 0; i < 6; i++) {
        begin();
        cr_assert(end(times[i])->wall_us == times[i]);
        cr_assert(yprof_frames_percentile(profiler, 100) == (i < 4 ? 900 : i == 4 ? 800 : 40));
    }
    assert_int(yprof_frames_count(profiler), 4);
    for (size_t i = 0; i < 4; i++)
        assert_int(yprof_frames_at(profiler, i)->number, i + 2);
    cr_assert(!yprof_frames_at(profiler, 4));
    assert_int(yprof_frames_slowest(profiler), 1);

    yprof_frames_clear(profiler);
    assert_int(yprof_frames_count(profiler), 0);
    begin();
    cr_assert(end(5) == yprof_frames_at(profiler, 0));
    cr_assert(yprof_frames_percentile(profiler, 99) == 5);
}

Test(profiler, percentiles_are_by_nearest_rank)
{
    destroy();
    profiler = yprof_frames_create(1000);
    for (int i = 0; i < 1000; i++) {
        begin();
        end(i * 37 % 1000 + 1);
    }
    const double expected[][2] = {{0, 1},      {0.1, 1},    {0.11, 2},   {7, 70},  {50, 500},
                                  {99.9, 999}, {100, 1000}, {100.1, -1}, {-1, -1}, {NAN, -1}};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        assert_int(yprof_frames_percentile(profiler, expected[i][0]), expected[i][1]);
}

static void check_statistics(void)
{
    const size_t count = yprof_frames_count(profiler);
    size_t slowest = 0;
    for (size_t i = 0; i < count; i++) {
        const double time = yprof_frames_at(profiler, i)->wall_us;
        size_t rank = 0;
        for (size_t j = 0; j < count; j++) {
            const double other = yprof_frames_at(profiler, j)->wall_us;
            rank += other < time || (other == time && j < i);
        }
        cr_assert(yprof_frames_percentile(profiler, ((double)rank + 0.5) * 100 / (double)count) ==
                  time);
        slowest = time > yprof_frames_at(profiler, slowest)->wall_us ? i : slowest;
    }
    assert_int(yprof_frames_slowest(profiler), slowest);
}

Test(profiler, statistics_are_right_however_often_they_are_read)
{
    for (size_t capacity = 1; capacity < 200; capacity *= 3) {
        destroy();
        profiler = yprof_frames_create(capacity);
        for (unsigned round = 0, frame = 0; round < 150; round++) {
            for (unsigned added = 0; added <= (round % 2 ? round % 70 : 0); added++, frame++) {
                begin();
                end(yprof_hash(frame) % 50);
            }
            check_statistics();
            if (round % 41 == 40)
                yprof_frames_clear(profiler);
        }
    }
}

Test(profiler, a_frame_holds_its_own_copy_of_all_that_was_set)
{
    char text[] = "bloom";
    begin();
    yprof_frames_set_context(profiler, 5, 120, 4);
    yprof_frames_set_pipeline(profiler, 6);
    yprof_frames_set_batched(profiler, GAME, true);
    yprof_frames_set_effects(profiler, GAME, text);
    yprof_frames_set_integer(profiler, text, 1);
    yprof_frames_set_number(profiler, "scale", 0.5);
    yprof_frames_set_text(profiler, text, "on");
    yprof_frames_custom_pass(profiler, SCENE, text, "a.glsl", NULL, 3, 2, 1);
    text[0] = 'X';
    const yprof_frame_record *frame = end(10);
    begin();
    yprof_frames_set_pipelines(profiler, 1, 2);
    yprof_frames_set_effects(profiler, SCENE, "overwrites the texts of the open frame");
    const yprof_frame_record *next = end(10);

    cr_assert(frame->width == 640 && frame->height == 480 && frame->max_bounces == 3);
    cr_assert(frame->scene_revision == 77 && frame->flags == 5 && frame->shapes == 120 &&
              frame->lights == 4);
    cr_assert(frame->pipeline[SCENE] == 6 && frame->pipeline[GAME] == 6);
    cr_assert(!frame->batched[SCENE] && frame->batched[GAME]);
    cr_assert_str_eq(frame->effects[SCENE], "");
    cr_assert_str_eq(frame->effects[GAME], "bloom");
    assert_int(frame->attribute_count, 2);
    cr_assert_str_eq(frame->attributes[0].name, "bloom");
    cr_assert_str_eq(frame->attributes[0].text, "on");
    cr_assert(frame->attributes[1].type == YPROF_FLOAT && frame->attributes[1].number == 0.5);
    cr_assert_str_eq(frame->passes[0].label, "bloom");
    cr_assert_str_eq(frame->passes[0].source, "a.glsl");
    cr_assert_str_eq(frame->passes[0].symbol, "");
    cr_assert(next->pipeline[SCENE] == 1 && next->pipeline[GAME] == 2);
    cr_assert(!next->shapes && !next->attribute_count && next->gpu_us == YPROF_UNMEASURED);
}

Test(profiler, recording_replaces_appending_repeats_and_batches_total)
{
    begin();
    for (int round = 1; round <= 2; round++)
        for (uint32_t id = 0; id < 500; id++) {
            yprof_frames_record_pass(profiler, SCENE, id, round, round, id);
            yprof_frames_record_pass(profiler, GAME, id, round, YPROF_UNMEASURED, id);
        }
    const size_t first = yprof_frames_pass_count(profiler);
    assert_int(first, 1000);
    cr_assert(yprof_frames_begin_batch(profiler));
    yprof_frames_append_pass(profiler, GAME, 3, 10, 5, 100);
    yprof_frames_append_pass(profiler, SCENE, 3, 1000, 1000, 1000);
    yprof_frames_append_pass(profiler, GAME, 3, 999, 999, 999);
    yprof_frames_record_pass(profiler, GAME, 3, 20, 6, 200);
    yprof_frames_cpu_pass(profiler, GAME, "cull", 4);
    cr_assert(yprof_frames_complete_batch(profiler, first, GAME));
    const yprof_frame_record *frame = end(1);

    assert_int(frame->pass_count, 1004);
    for (size_t i = 0; i < first; i++)
        cr_assert(frame->passes[i].id == i / 2 && frame->passes[i].wall_us == 2);
    assert_int(frame->gpu_us, 500 * 2 + 5 + 1000 + 6);
    assert_int(frame->batch_count, 1);
    const yprof_pass_batch batch = frame->batches[0];
    cr_assert(batch.view == GAME && batch.first == first && batch.passes == 3);
    cr_assert(batch.wall_us == 34 && batch.gpu_us == 11 && batch.bytes == 300);
}

Test(profiler, a_cpu_pass_keeps_its_source_symbol_and_bytes)
{
    cr_assert(!yprof_frames_custom_cpu_pass(profiler, GAME, "skin", NULL, NULL, 1, 1));
    begin();
    cr_assert(!yprof_frames_custom_cpu_pass(profiler, GAME, "skin", NULL, NULL, 1, -1));
    cr_assert(yprof_frames_begin_batch(profiler));
    cr_assert(yprof_frames_custom_cpu_pass(profiler, GAME, "skin", "skin.c", "blend", 7, 64));
    cr_assert(yprof_frames_complete_batch(profiler, 0, GAME));
    const yprof_frame_record *frame = end(9);
    assert_int(frame->pass_count, 1);
    const yprof_pass *pass = frame->passes;
    cr_assert(pass->kind == YPROF_PASS_CPU && pass->wall_us == 7 && pass->bytes == 64);
    cr_assert(pass->gpu_us == YPROF_UNMEASURED && frame->gpu_us == YPROF_UNMEASURED);
    cr_assert_str_eq(pass->source, "skin.c");
    cr_assert_str_eq(pass->symbol, "blend");
    assert_int(frame->batches[0].bytes, 64);
}

Test(profiler, calls_out_of_order_are_refused)
{
    assert_int(calls_taken(profiler, GAME), 0);
    cr_assert(!yprof_frames_end(profiler, 1) && !yprof_frames_begin_batch(profiler));
    begin();
    cr_assert(!yprof_frames_begin(profiler, 1, 1, 1, 1));
    cr_assert(!yprof_frames_complete_batch(profiler, 0, GAME));
    cr_assert(yprof_frames_begin_batch(profiler));
    cr_assert(!yprof_frames_begin_batch(profiler));
    cr_assert(!yprof_frames_complete_batch(profiler, 1, GAME));
    assert_int(calls_taken(profiler, GAME), 11);
    assert_int(calls_taken(profiler, YPROF_VIEW_COUNT), 5);
    cr_assert(!yprof_frames_end(profiler, NAN) && !yprof_frames_end(profiler, -1));
    const yprof_frame_record *frame = end(1);
    cr_assert(frame->width == 640 && frame->pass_count == 4 && frame->batch_count == 0);
    assert_int(calls_taken(profiler, GAME), 0);
}

Test(profiler, switching_off_lets_the_open_frame_finish)
{
    begin();
    yprof_frames_set_recording(profiler, false);
    cr_assert(!yprof_frames_recording(profiler));
    assert_int(calls_taken(profiler, GAME), 11);
    end(1);
    cr_assert(!yprof_frames_begin(profiler, 1, 1, 1, 1));
    assert_int(calls_taken(profiler, GAME), 0);
    assert_int(yprof_frames_count(profiler), 1);

    cr_assert(!yprof_frames_create(0) && !yprof_frames_create(SIZE_MAX));
    cr_assert(!yprof_frames_begin(NULL, 1, 1, 1, 1) && !yprof_frames_latest(NULL));
    assert_int(calls_taken(NULL, GAME), 0);
}

Test(profiler, calls_past_a_limit_are_refused_and_harm_nothing)
{
    static char text[YPROF_MAX_TEXT + 2];
    memset(text, 'x', YPROF_MAX_TEXT + 1);
    begin();
    cr_assert(!yprof_frames_cpu_pass(profiler, GAME, text, 1));
    cr_assert(!yprof_frames_set_text(profiler, "name", text) &&
              !yprof_frames_set_text(profiler, "", ""));
    cr_assert(!yprof_frames_append_pass(profiler, GAME, 0, INFINITY, 1, 1));
    cr_assert(!yprof_frames_append_pass(profiler, GAME, 0, 1, NAN, 1));
    cr_assert(!yprof_frames_append_pass(profiler, GAME, 0, 1, 1, -1));
    for (uint32_t i = 0; i < 2 * YPROF_MAX_PASSES; i++) {
        char name[16];
        snprintf(name, sizeof name, "%u", i);
        assert_int(yprof_frames_record_pass(profiler, GAME, i, 1, 1, 1), i < YPROF_MAX_PASSES);
        assert_int(yprof_frames_set_integer(profiler, name, i), i < YPROF_MAX_ATTRIBUTES);
        assert_int(yprof_frames_begin_batch(profiler) &&
                       yprof_frames_complete_batch(profiler, i, GAME),
                   i < YPROF_MAX_BATCHES);
    }
    size_t texts = 0;
    while (yprof_frames_set_effects(profiler, GAME, text + 1))
        texts++;
    cr_assert(texts > 200 && texts < YPROF_MAX_FRAME_TEXT / YPROF_MAX_TEXT);
    cr_assert(yprof_frames_record_pass(profiler, GAME, 0, 7, 7, 7));
    const yprof_frame_record *frame = end(1);
    cr_assert(frame->pass_count == YPROF_MAX_PASSES && frame->passes[0].bytes == 7);
    cr_assert_str_eq(frame->attributes[YPROF_MAX_ATTRIBUTES - 1].name, "63");
    cr_assert_str_eq(frame->effects[GAME], text + 1);
}

Test(client, leaves_no_trace_of_its_search_for_a_host)
{
    errno = EILSEQ;
    cr_assert(!yprof_attached() && !yprof_pool_create("arena"));
    cr_assert(errno == EILSEQ && !dlerror());
}

Test(client, compiles_as_strict_c11_and_cxx17)
{
    shell_ok("for compiler in 'cc -std=c11' 'c++ -std=c++17 -x c++'; do for level in 0 2; do "
             "$compiler -O$level -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror "
             "-I$SOURCE/sdk/include $SOURCE/tests/client/strict.c && ./a.out || exit; done; done");
    shell_ok("cc -std=c11 -O0 -Wall -Wextra -Wpedantic -Werror -I$SOURCE/sdk/include "
             "$SOURCE/sdk/examples/slow_frame.c");
}
