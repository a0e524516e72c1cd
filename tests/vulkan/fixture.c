#include "fixture.h"

#include <glob.h>

#include "support/display.h"

void use_driver(void)
{
    /* Mesa's cache would lie in the user's home. */
    setenv("XDG_CACHE_HOME", BUILD_DIR "/tests/vulkan/cache", 1);
    setenv("XDG_RUNTIME_DIR", scratch(), 1);
    unsetenv("DISPLAY");
    unsetenv("WAYLAND_DISPLAY");
    glob_t found;
    if (glob("/usr/share/vulkan/icd.d/lvp_icd*.json", 0, NULL, &found) == 0) {
        setenv("VK_ICD_FILENAMES", found.gl_pathv[found.gl_pathc - 1], 0);
        globfree(&found);
    }
    if (!getenv("VK_ICD_FILENAMES"))
        cr_skip_test("lavapipe (mesa-vulkan-drivers) is not installed");
}

void use_display(void)
{
    use_driver();
    start_display();
}

static const char *text_from(const char *code)
{
    return json_string_value(
        shell_json("yprof query t.yprof --format json '(function() %s end)()'", code));
}

const char *pass_list(void)
{
    return text_from("local frames = {}\n"
                     "for index = 1, trace.frames:count() do\n"
                     "  local labels = {}\n"
                     "  for pass in trace.passes:where { frame = index }:rows() do\n"
                     "    labels[#labels + 1] = pass.label .. (pass.gpu_time and \"\" or \"?\")\n"
                     "  end\n"
                     "  frames[index] = index .. \": \" .. table.concat(labels, \", \")\n"
                     "end\n"
                     "return table.concat(frames, \"; \")");
}

const char *frame_list(void)
{
    return text_from("local marks = \"\"\n"
                     "for frame in trace.frames:rows() do\n"
                     "  marks = marks .. (frame.gpu_time and \"g\" or \"-\")\n"
                     "end\n"
                     "return marks");
}

json_t *first_of_frame(json_t *report, const char *table, int64_t frame)
{
    size_t i = 0;
    json_t *row = NULL;
    json_array_foreach (json_at(report, table), i, row)
        if (json_int_at(row, "frame") == frame)
            return row;
    cr_assert_fail("frame %ld is not in %s", frame, table);
    return NULL;
}

void record_unchanged(const char *environment, const char *command)
{
    const outcome alone = shell("%s timeout -s KILL 300 %s", environment, command);
    cr_assert(alone.status == 0, "alone, status %d: %s", alone.status, alone.err);
    assert_text(shell_ok("%s " RECORD " --source vulkan -- %s", environment, command), alone.out);
}
