#include "frames/stalls_named.h"

json_t *explained_frame(int frame)
{
    json_t *report =
        shell_json("yprof report slowest-frames t.yprof --set frame=%d --format json", frame);
    return json_at(report, "tables.frames.0");
}

void assert_stalls_named(void)
{
    assert_contains(json_text_at(explained_frame(20), "cause"), "plan_routes ran for ");
    cr_assert_str_eq(json_text_at(explained_frame(20), "bound"), "CPU");

    const char *locked = json_text_at(explained_frame(40), "cause");
    assert_contains(locked, "lookup_texture waited ");
    assert_contains(locked, " in pthread_mutex_lock for the thread \"streamer\"");
    assert_contains(locked, ", where unpack_texture ran for ");

    const char *burst = json_text_at(explained_frame(60), "cause");
    assert_contains(burst, "emit_sparks ");
    assert_contains(burst, "allocated 13.7 MiB in 300,000 blocks");

    json_t *reading = explained_frame(80);
    assert_contains(json_text_at(reading, "cause"), "load_profile waited ");
    cr_assert_str_eq(json_text_at(reading, "bound"), "waiting");

    const char *all = shell_ok("yprof report slowest-frames t.yprof --set top=100 --format json");
    assert_contains(all, "plan_routes");
    json_t *report = json_loads(all, 0, NULL);
    size_t rank = 0;
    json_t *frame = NULL;
    json_array_foreach (json_at(report, "tables.frames"), rank, frame) {
        const char *cause = json_string_value(json_at(frame, "cause"));
        cr_assert(!cause || !strstr(cause, "audio"), "%s", cause);
    }
    json_decref(report);
}
