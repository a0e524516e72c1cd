#include "reports/scripted.h"

#include <yprof/support/memory.h>

void play_trace(const char *name, const char *script)
{
    write_file("script", script);
    char *session = yprof_format("local yp = require 'yprof'\n"
                                 "return yp.session {\n"
                                 "  sources = { yp.source '%s/scripted_source.so' {} },\n"
                                 "  sinks = { yp.sink 'lmdb' { path = '%s.yprof' } },\n"
                                 "}\n",
                                 getenv("PROGRAMS"), name);
    write_file("play.lua", session);
    free(session);
    shell_ok("yprof-host --config play.lua");
}

void play_hostile_trace(void)
{
    play_trace("hostile", "process|\033]0;title\a \"app\" \xff\n"
                          "heap|malloc\n"
                          "alloc|1000|0x1000|100|1|main|</script><!--\n"
                          "alloc|2000|0x2000|200|1|main|say \"a\", 'b' \\ %s\n"
                          "alloc|3000|0x3000|300|1|main|<[u8; 4]>::new 12\n"
                          "alloc|4000|0x4000|400|1|main|two\vlines\r\n"
                          "alloc|5000|0x5000|500|1|main|\033[2J\xc2\x9b red\n"
                          "alloc|6000|0x6000|600|1|main|bad\xff\xc0\x80\xed\xa0\x80\xe2\x82\n"
                          "alloc|7000|0x7000|700|1|main|=SUM(A1:A9)\n"
                          "table|marks|time|name|thread\n"
                          "row|7000|</script>\033[2J\xff\n"
                          "exit|9000\n");
}

void play_frames(const char *name, int shadow_ms, int slowest_ms)
{
    char *script = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&script, &size);
    fputs("process|game\ntable|frames|index|time|duration|gpu_time|thread\n", out);
    for (int frame = 1; frame <= 100; frame++)
        fprintf(out, "row|%d|%d000000|%d000000|\n", frame, frame * 10,
                frame < 100 ? 10 : slowest_ms);
    fputs("table|passes|frame|time|label|origin|duration|gpu_time|thread\n", out);
    for (int frame = 1; frame <= 100; frame++)
        fprintf(out, "row|%d|%d000000|shadow|layer||%d000000\nrow|%d|%d500000|sky|layer||1000000\n",
                frame, frame * 10, shadow_ms, frame, frame * 10);
    fputs("exit|2000000000\n", out);
    fclose(out);
    play_trace(name, script);
    free(script);
}

void assert_plain(const char *text)
{
    json_t *valid = json_string(text);
    cr_assert(valid, "not UTF-8:\n%s", text);
    json_decref(valid);
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        cr_assert((*at >= ' ' || *at == '\n') && *at != 0x7f && !(at[0] == 0xc2 && at[1] < 0xa0),
                  "control character 0x%02x in:\n%s", *at, text);
}
