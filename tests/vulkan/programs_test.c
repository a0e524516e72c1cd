/* Real programs, and our example. */
#include "capture.h"
#include "fixture.h"

#define FFMPEG                                                                                     \
    "ffmpeg -v error -nostdin -init_hw_device vulkan=vk:0 -filter_hw_device vk -f lavfi "          \
    "-i testsrc2=s=320x240:d=0.4 "                                                                 \
    "-vf format=yuv420p,hwupload,scale_vulkan=160:120,hwdownload,format=yuv420p -f md5 -"
#define MPV                                                                                        \
    "mpv --no-config --vo=gpu --gpu-api=vulkan --gpu-context=x11vk --ao=null --untimed "           \
    "--vulkan-device=\"$(vulkaninfo --summary | sed -n 's/.*deviceName *= //p')\" --frames=10 "    \
    "--profile=gpu-hq av://lavfi:testsrc2=s=320x240"
/* Zink's own thread may present after glmark2 has destroyed its window, which is an X error. */
#define ZINK                                                                                       \
    "env LIBGL_ALWAYS_SOFTWARE=1 GALLIUM_DRIVER=zink MESA_LOADER_DRIVER_OVERRIDE=zink "            \
    "GALLIUM_THREAD=0 glmark2 -s 320x240 -b shadow:duration=0.3"

/* The capture lies below the layer, and so holds the very calls that were recorded. */
#define CAPTURED                                                                                   \
    "VK_INSTANCE_LAYERS=VK_LAYER_LUNARG_gfxreconstruct GFXRECON_CAPTURE_FILE=c.gfxr "              \
    "GFXRECON_CAPTURE_FILE_TIMESTAMP=false GFXRECON_CAPTURE_FILE_FLUSH=true "                      \
    "GFXRECON_MEMORY_TRACKING_MODE=assisted"

TestSuite(programs, .init = use_display);

/* The last passes of a program that was killed have no times. */
static void check_against_capture(bool killed)
{
    static const char *const kinds[KINDS] = {"render", "dispatch", "transfer"};
    shell_ok("gfxrecon-convert --output c.jsonl c.gfxr");
    const pass_counts counts = count_captured_passes("c.jsonl");
    for (int i = 0; i < KINDS; i++) {
        const char *kind = kinds[i];
        const int64_t captured = counts.of[i];
        const int64_t recorded =
            shell_int("yprof query t.yprof 'trace.passes:where { kind = \"%s\" }:count()'", kind);
        /* The signal may fall between the capture of a submission and its record. */
        cr_assert(recorded == captured || (killed && recorded == captured - 1),
                  "%ld %s passes, but %ld in the capture", recorded, kind, captured);
    }
    const int64_t measured = stored_int("trace.passes:where { gpu_time = { min = 1 } }:count()");
    cr_assert(measured > 0);
    if (!killed)
        assert_int(measured, stored_int("trace.passes:count()"));
}

static void check_validation(const char *program, const char *command)
{
    const char *ids =
        "2>&1 | { grep -oE 'Validation (Error|Warning): \\[ [^ ]+' || true; } | sort -u";
    shell_ok(VALIDATED " %s %s >alone; " VALIDATED " " RECORD " --source vulkan -- %s %s >recorded",
             command, ids, command, ids);
    /* In some runs, alone too, mpv destroys a semaphore that is in use. The layer makes none. */
    if (strcmp(program, "mpv") == 0)
        shell_ok("sed -i /VUID-vkDestroySemaphore-semaphore-01137/d recorded");
    assert_text(shell_ok("comm -13 alone recorded"), "");
}

static void check_program(const char *program, const char *command)
{
    require_command(program);
    check_validation(program, command);
    require_command("gfxrecon-convert");
    shell_ok(CAPTURED " " RECORD " --source vulkan -- %s", command);
    check_against_capture(false);
}

Test(programs, vkcube_gives_300_frames_with_gpu_times)
{
    require_command("vkcube");
    shell_ok(RECORD " --source malloc,vulkan -- vkcube --c 300");
    assert_int(stored_int("trace.frames:count()"), 300);
    assert_int(stored_int("trace.frames:where { gpu_time = { min = 1 } }:count()"), 300);
    assert_int(stored_int("trace.frames:latest().index"), 300);
    assert_int(
        stored_int("trace.passes:where { kind = \"render\" }:group(\"label\", \"id\"):count()"), 1);
    assert_int(stored_int("trace.frames:sum(\"duration\")"),
               stored_int("trace.frames:latest().time + trace.frames:latest().duration - "
                          "trace.frames:at(1).time"));
    cr_assert(stored_int("trace:heap(\"vulkan\"):peak().bytes") > 0);
}

Test(programs, vkcube_and_its_replay)
{
    check_program("vkcube", "vkcube --c 30");
    shell_ok(CAPTURED " vkcube --c 30 && " RECORD " --source vulkan -- gfxrecon-replay "
                      "--use-captured-swapchain-indices c.gfxr");
    check_against_capture(false);
    assert_int(stored_int("trace.frames:count()"), 30);
}

Test(programs, vkcubepp)
{
    check_program("vkcubepp", "vkcubepp --c 30");
}

Test(programs, ffmpeg_gives_the_same_md5)
{
    check_program("ffmpeg", FFMPEG);
    record_unchanged("", FFMPEG " | grep MD5=");
    cr_assert(stored_int("trace.frames:where { gpu_time = { min = 1 } }:count()") >= 10);
}

Test(programs, mpv)
{
    check_program("mpv", MPV);
    /* Its shaders share a label. */
    const char *rendered = "yprof query t.yprof 'trace.passes:where { kind = \"render\" }";
    const int64_t pipelines = shell_int("%s:group(\"pipeline\"):count()'", rendered);
    cr_assert(pipelines > shell_int("%s:group(\"label\"):count()'", rendered));
    /* If it makes its swapchain anew, the last shader gets a second label. */
    assert_int(shell_int("%s:group(\"id\"):count()'", rendered),
               shell_int("%s:group(\"label\", \"pipeline\"):count()'", rendered));
}

Test(programs, glmark2_on_zink)
{
    check_program("glmark2", ZINK);
}

Test(programs, zink_gives_each_frame_once)
{
    require_command("glmark2");
    shell_ok(RECORD " --source vulkan,opengl -- " ZINK);
    assert_int(stored_int("trace.frames:group(\"origin\"):count()"), 1);
    assert_int(stored_int("trace.frames:where { origin = \"layer\" }:count()"), 0);
    cr_assert(stored_int("trace:heap(\"vulkan\"):count()") > 0);
}

/* It never ends by itself, so it is killed once its frames show in the store. */
#define GEARS                                                                                      \
    RECORD " --source vulkan -- sh -c 'echo $$ >pid; exec stdbuf -oL vkd3d-gears' 2>&1 & "         \
           "for try in $(seq 300); do sleep 0.2; "                                                 \
           "yprof query t.yprof 'trace.frames:at(5).index' && break; done; "                       \
           "kill $(cat pid); wait $!; [ $? = 143 ]"

Test(programs, vkd3d_gears_killed_by_a_signal)
{
    require_command("vkd3d-gears");
    cr_assert(!strstr(shell_ok(VALIDATED " " GEARS), "Validation Error"));
    cr_assert(stored_int("trace.frames:where { gpu_time = { min = 1 } }:count()") >= 5);
    assert_int(stored_int("trace.frames:where { gpu_time = 0 }:count()"), 0);
    require_command("gfxrecon-convert");
    shell_ok("rm t.yprof; " CAPTURED " " GEARS);
    check_against_capture(true);
}

Test(programs, the_report_explains_a_planted_slow_frame)
{
    shell_ok(RECORD " --source malloc,vulkan -- \"$PROGRAMS/vulkan_hitch\"");
    assert_int(stored_int("trace.frames:count()"), 100);
    assert_int(stored_int("trace.allocs:where { site = \"load_chunk\" }:at(1).frame"), 42);
    json_t *report = shell_json("yprof report slowest-frames t.yprof --set top=100 --format json");
    assert_text(json_text_at(first_of_frame(report, "tables.frames", 42), "bound"), "GPU");
    assert_text(json_text_at(first_of_frame(report, "tables.passes", 42), "label"), "shadows");
    assert_text(json_text_at(first_of_frame(report, "tables.sites", 42), "site"), "load_chunk");
}
